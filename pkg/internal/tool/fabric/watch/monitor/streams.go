package monitor

import (
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// This file turns the agents' tallies into each stream's losses.

const (
	history = 256 * second // for which a stream's counts are kept
	pending = 8 * second   // after which probes are left unjudged, if a host has not answered for them

	// A probe is missed by the answer to the second poll after its sender's report. That leaves it at least the time
	// between two polls to arrive, and usually a second.
	grace = 2
)

// A stream is the probes along one flow.
type stream struct {
	pattern.Flow
	id       uint32
	from, to *port
	cables   []topology.CableID
	known    bool // its path is
	moved    bool // a trace has shown that it takes other cables now

	born, wanted, traced poll
	extra                bool // an investigation has opened it
	weight               uint8
	blamed               []*culprit // that it crosses

	cutOff              *cutOff
	wasDead, cameToLife bool // since it has been cut off

	next      poll // the first that has not been settled
	voidUntil poll
	open      [pending]cell

	// The counts that no culprit explains. Most streams never lose a probe, and so need no lost.
	sent     [history]uint16
	lost     *[history]uint16
	allLost  int
	lastLoss poll
}

// A cell is the probes of one poll.
type cell struct {
	sent, arrived uint16
	due           poll // that the receiver must have answered
}

func (m *Monitor) takeTallies(h *host, r *protocol.PollReport) {
	const most = 1<<16 - 1
	cellOf := func(t protocol.Tally, end func(*stream) *port) *cell {
		s := m.streams[t.Stream]
		if s == nil || end(s).host != h || t.Poll < s.next || t.Poll > m.poll || t.Poll-s.next >= pending {
			return nil
		}
		return &s.open[t.Poll%pending]
	}
	for _, t := range r.Sent {
		if c := cellOf(t, func(s *stream) *port { return s.from }); c != nil {
			c.sent, c.due = uint16(min(uint64(c.sent)+uint64(t.Probes), most)), m.poll+grace
		}
	}
	for _, t := range r.Arrived {
		if c := cellOf(t, func(s *stream) *port { return s.to }); c != nil {
			c.arrived = uint16(min(uint64(c.arrived)+uint64(t.Probes), most))
		}
	}
}

// settle judges the probes that both hosts have answered for.
func (m *Monitor) settle() {
	for _, p := range m.ports {
		for _, s := range p.out {
			for ; s.next < m.poll; s.next++ {
				c := &s.open[s.next%pending]
				answered := p.host.answered > s.next && s.to.host.answered >= c.due
				if !answered && m.poll-s.next < pending-2 {
					break
				}
				var l locate.Loss
				if answered && s.next > max(s.to.blindThrough, s.to.host.heldUp, p.host.heldUp) {
					l = locate.Loss{Sent: int(c.sent), Lost: int(c.sent - min(c.arrived, c.sent))}
				}
				*c = cell{}
				m.count(s, l)
			}
		}
	}
}

func (m *Monitor) count(s *stream, l locate.Loss) {
	if l.Sent > 0 {
		s.from.lastJudged = m.poll
	}
	m.judged.Add(l)
	s.from.sent.Add(l)
	s.to.received.Add(l)
	if s.cutOff == nil || m.countsForCulprit(s, l) {
		for _, id := range s.cables {
			m.cableCounts[id].Add(l)
		}
		if len(s.blamed) == 1 {
			s.blamed[0].count(m, s.next, l)
		}
	}
	if len(s.blamed) > 0 || s.next < s.voidUntil {
		l = locate.Loss{}
	}
	at := s.next % history
	s.sent[at] = uint16(l.Sent)
	if l.Lost > 0 && s.lost == nil {
		s.lost = new([history]uint16)
	}
	if l.Lost > 0 {
		s.lastLoss = s.next
	}
	if s.lost != nil {
		s.allLost += l.Lost - int(s.lost[at])
		s.lost[at] = uint16(l.Lost)
	}
	if l.Lost > 0 && m.poll-s.traced >= retracePause { // routing may have moved it
		m.retrace(s)
	}
}

// A span is the polls from first to last.
type span struct{ first, last poll }

func (s span) length() poll { return s.last - s.first + 1 }

func (s *stream) at(p poll) (l locate.Loss) {
	if p < s.next && s.next-p <= history {
		l.Sent = int(s.sent[p%history])
		if s.lost != nil {
			l.Lost = int(s.lost[p%history])
		}
	}
	return l
}

func (s *stream) over(polls span) (l locate.Loss) {
	for p := max(polls.first, s.born); p <= polls.last; p++ {
		l.Add(s.at(p))
	}
	return l
}

// losses returns the span from its first loss to its last. It must have one.
func (s *stream) losses() span {
	polls := span{s.next - history, s.lastLoss}
	for s.at(polls.first).Lost == 0 {
		polls.first++
	}
	return polls
}

// forget drops the counts, which have been accounted for.
func (s *stream) forget() { s.sent, s.lost, s.allLost = [history]uint16{}, nil, 0 }

func (m *Monitor) openStream(flow pattern.Flow) *stream {
	for m.lastStream++; m.streams[m.lastStream] != nil; {
		m.lastStream++
	}
	s := &stream{
		Flow: flow, id: m.lastStream, from: m.ports[flow.From], to: m.ports[flow.To],
		born: m.poll, next: m.poll, traced: m.poll - retracePause, weight: 1,
	}
	m.streams[s.id], s.from.out, s.to.in, s.from.reordered = s, append(s.from.out, s), append(s.to.in, s), true
	m.place(s)
	return s
}

// place finds a stream's cables, and the culprits among its parts.
func (m *Monitor) place(s *stream) {
	s.cables, s.known = m.fabric.Path(s.cables[:0], s.Flow)
	if s.cutOff = m.cutOff[s.Flow]; s.cutOff != nil {
		s.cables, s.wasDead = append(s.cables[:0], s.cutOff.Cables...), s.wasDead || s.allLost > 0
	}
	s.blamed = m.culpritsOn(s.Flow, s.cables)
	if len(s.blamed) > 0 {
		s.forget()
	}
	m.addLoad(s, 1)
}

func (m *Monitor) addLoad(s *stream, change int) {
	switch len(s.blamed) {
	case 0:
		for _, id := range s.cables {
			m.loads[id] += change
		}
	case 1:
		s.blamed[0].streams += change
	}
}

// placeAll follows a change of the map or of the culprits.
func (m *Monitor) placeAll() {
	m.loads = make([]int, len(m.fabric.Map().Cables))
	for _, c := range m.culprits {
		c.streams = 0
	}
	m.eachStream(m.place)
}

// eachStream has the same order in every run, unlike the map of streams.
func (m *Monitor) eachStream(do func(*stream)) {
	for _, p := range m.ports {
		for _, s := range p.out {
			do(s)
		}
	}
}

func (m *Monitor) closeStream(s *stream) {
	is := func(other *stream) bool { return other == s }
	s.from.out, s.to.in, s.from.reordered = slices.DeleteFunc(s.from.out, is), slices.DeleteFunc(s.to.in, is), true
	delete(m.streams, s.id)
	m.addLoad(s, -1)
}

func (m *Monitor) sendOrders() {
	for _, p := range m.ports {
		if p.reordered && p.host.portAt(p.index) == p {
			order := &protocol.ProbeOrder{Port: p.index}
			for _, s := range p.out {
				order.Streams = append(order.Streams,
					protocol.Stream{ID: s.id, To: s.to.address, Label: m.labels.Of(s.Flow), Weight: s.weight})
			}
			m.Send(p.host.index, order)
		}
		p.reordered = false
	}
}
