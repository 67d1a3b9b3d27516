package ib

/*
#include <infiniband/verbs.h>

static int post_send(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge, int opcode, uint32_t immediate,
		     struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	struct ibv_send_wr *bad, wr = {
		.wr_id = id, .sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(immediate), .wr.ud = { ah, qpn, qkey },
	};
	return ibv_post_send(qp, &wr, &bad);
}

static int post_recv(struct ibv_qp *qp, uint64_t id, struct ibv_sge sge)
{
	struct ibv_recv_wr *bad, wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 };
	return qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad);
}
*/
import "C"

// Opcode is the operation of a work request.
type Opcode int

// The operations.
const (
	OpWrite          Opcode = C.IBV_WR_RDMA_WRITE
	OpWriteImmediate Opcode = C.IBV_WR_RDMA_WRITE_WITH_IMM
	OpSend           Opcode = C.IBV_WR_SEND
	OpSendImmediate  Opcode = C.IBV_WR_SEND_WITH_IMM
	OpRead           Opcode = C.IBV_WR_RDMA_READ
	OpCompareAndSwap Opcode = C.IBV_WR_ATOMIC_CMP_AND_SWP
	OpFetchAndAdd    Opcode = C.IBV_WR_ATOMIC_FETCH_AND_ADD
)

func (s Span) toC() C.struct_ibv_sge {
	return C.struct_ibv_sge{addr: C.uint64_t(s.Addr), length: C.uint32_t(s.Length), lkey: C.uint32_t(s.LKey)}
}

// Message is one signalled SEND.
type Message struct {
	ID           uint64
	Data         Span
	HasImmediate bool
	Immediate    uint32
	To           Destination // UD only
}

// Send posts a message. It costs a cgo call, so it suits control traffic and not timed loops.
func (q *QP) Send(m Message) error {
	opcode := OpSend
	if m.HasImmediate {
		opcode = OpSendImmediate
	}
	var ah *C.struct_ibv_ah
	if m.To.AH != nil {
		ah = m.To.AH.ah
	}
	status, errno := C.post_send(q.qp, C.uint64_t(m.ID), m.Data.toC(), C.int(opcode), C.uint32_t(m.Immediate),
		ah, C.uint32_t(m.To.QPN), C.uint32_t(m.To.QKey))
	return check("ibv_post_send", status, errno)
}

// Receive posts a buffer, to the queue pair's SRQ if it has one.
func (q *QP) Receive(id uint64, buffer Span) error {
	status, errno := C.post_recv(q.qp, C.uint64_t(id), buffer.toC())
	return check("ibv_post_recv", status, errno)
}
