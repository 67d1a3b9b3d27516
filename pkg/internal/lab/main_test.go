//go:build lab

package lab_test

import (
	"testing"

	"github.com/perftest-go/perftest-go/pkg/internal/lab"
	"github.com/perftest-go/perftest-go/pkg/internal/lab/table"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestSmoke(t *testing.T) {
	send := lab.Ours.Cmd("ib_send_bw -s 1024 -n 50")
	before := lab.RXE.Counter(t, "rdma_recvs")
	row := lab.Run(t, send, send).Client.Row()
	if row[table.Bytes] != 1024 || row[table.Iterations] != 50 || !(row[table.Average] > 0) {
		t.Errorf("got the row %v", row)
	}
	if delivered := lab.RXE.Counter(t, "rdma_recvs") - before; delivered != 50 {
		t.Errorf("the device delivered %d messages, want 50", delivered)
	}
}

func TestInteropSmoke(t *testing.T) {
	const line = "ib_write_bw -F -s 1024 -n 50 -x 1"
	for _, stock := range lab.Stocks {
		t.Run(stock.Name, func(t *testing.T) {
			if row := lab.Run(t, stock.Cmd(line), lab.Ours.Cmd(line)).Client.Row(); row[table.Iterations] != 50 {
				t.Errorf("got the row %v", row)
			}
		})
	}
}
