package monitor

import (
	"math"
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// This file chooses the streams.

const (
	usualStreams = 6 // from each port

	// With so many streams over each cable and into each port, an outage is located although it is over by then.
	leastCrossing = 5

	// A port gets more than the usual streams for the sake of those, and more again for investigations.
	coveringStreams, mostStreams = 24, 48

	turnPeriod = 60 * second // in which each port gives up its oldest stream for a new one

	wantedWeight  = 8
	wantedFor     = 2 * second
	extraKeptFor  = 60 * second // after it was last wanted
	unusablePrice = math.MaxInt
)

// usable reports whether probes can be sent along a flow, and be judged.
func (m *Monitor) usable(flow pattern.Flow) bool {
	from, to := m.ports[flow.From], m.ports[flow.To]
	if cut := m.cutOff[flow]; cut != nil && !cut.watched {
		return false
	}
	return from.up && to.up && !from.fresh && !m.silent(from.host) && !m.silent(to.host)
}

func (m *Monitor) streamOf(flow pattern.Flow) *stream {
	for _, s := range m.ports[flow.From].out {
		if s.Flow == flow {
			return s
		}
	}
	return nil
}

func (m *Monitor) plan() {
	mapped := m.ports[:len(m.fabric.Map().Leaves)]
	var retired []pattern.Flow
	for _, p := range mapped {
		retired = append(retired, m.tidy(p)...)
	}
	for _, p := range mapped {
		for p.up && len(p.out) < usualStreams && m.openBest(m.fabric.FlowsOfPort(p.id, false), 0, retired) {
		}
	}
	for _, p := range mapped {
		for p.up && len(p.in) < leastCrossing && m.openBest(m.fabric.FlowsOfPort(p.id, true), 0, retired) {
		}
	}
	for id := range m.loads {
		for m.loads[id] < leastCrossing && m.openBest(m.fabric.FlowsOfCable(topology.CableID(id)), 0, retired) {
		}
	}
	for _, c := range m.culprits {
		for c.streams < leastCrossing && m.openBest(slices.Concat(c.flows(m.fabric), c.cutOff), 1, nil) {
		}
	}
	m.announce()
}

// tidy weighs a port's streams, and closes those that have had their time. Those that have lost probes stay.
func (m *Monitor) tidy(p *port) (retired []pattern.Flow) {
	hasTurn := (m.poll+poll(p.id)*7)%turnPeriod == 0
	for i := 0; i < len(p.out); i++ {
		s, weight := p.out[i], uint8(1)
		if m.poll-s.wanted < wantedFor {
			weight = wantedWeight
		}
		if s.weight != weight {
			s.weight, p.reordered = weight, true
		}
		idle := s.allLost == 0 && len(s.blamed) != 1 && m.poll-s.wanted >= extraKeptFor
		switch {
		case idle && s.extra, s.cutOff != nil && !s.cutOff.watched:
		case idle && hasTurn:
			retired, hasTurn = append(retired, s.Flow), false
		default:
			if m.poll-s.traced >= retracePeriod {
				m.retrace(s)
			}
			continue
		}
		m.closeStream(s)
		i--
	}
	return retired
}

// openBest opens the flow whose parts have the fewest streams, among those that cross so many culprits. Of equals it
// takes another each time.
func (m *Monitor) openBest(flows []pattern.Flow, culprits int, retired []pattern.Flow) (opened bool) {
	best, least := pattern.Flow{}, unusablePrice
	for i := range flows {
		flow := flows[(i+int(m.lastStream))%len(flows)]
		if price := m.priceOf(flow, culprits); price < least && !slices.Contains(retired, flow) {
			best, least = flow, price
		}
	}
	if least == unusablePrice {
		return false
	}
	s := m.openStream(best)
	if m.poll-m.surveyEnded > retracePause || m.lacksAHop(best) { // routing may have changed since it was traced
		m.retrace(s)
	}
	return true
}

func (m *Monitor) priceOf(flow pattern.Flow, culprits int) int {
	from, to := m.ports[flow.From], m.ports[flow.To]
	if !m.usable(flow) || len(from.out) >= coveringStreams || m.streamOf(flow) != nil {
		return unusablePrice
	}
	m.scratch, _ = m.fabric.Path(m.scratch[:0], flow)
	if len(m.culpritsOn(flow, m.scratch)) != culprits {
		return unusablePrice
	}
	const samePartner = 3
	price := len(from.out) + len(to.in)
	for _, id := range m.scratch {
		price += m.loads[id] - leastCrossing
	}
	for _, s := range from.out {
		if s.to == to {
			price += samePartner
		}
	}
	return price
}

// focus sends more probes along a flow.
func (m *Monitor) focus(flow pattern.Flow) {
	s := m.streamOf(flow)
	if s == nil && m.usable(flow) && len(m.ports[flow.From].out) < mostStreams {
		s = m.openStream(flow)
		s.extra = true
	}
	if s != nil {
		s.wanted = m.poll
	}
}
