package monitor

import (
	"net/netip"
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// This file has the flows that are traced while a cable or a switch is dead, as after an agent's restart. Their traces
// end before that part. In the map they would show a further cable that is dead, so they are kept out of it and given
// to the culprit. The traces from the time of its blame keep the culprit in the map.

// A cutOff is a flow whose trace may end at a dead culprit.
type cutOff struct {
	*culprit
	qpn       uint32 // of the trace
	routers   int    // on its whole path
	watched   bool   // the trace ends right before the culprit, so the flow's probes can tell when it recovers
	shared    bool   // it may as well end at another culprit
	undecided bool   // the leaves of the flow are not known yet
}

// keepFormer gives a culprit the traces that show it.
func (m *Monitor) keepFormer(c *culprit, crossing []locate.Count) {
	const most = 64
	for _, count := range crossing {
		if at, tried := m.traceOf[count.Flow]; tried && c.Port == nil && len(c.former) < most {
			c.former = append(c.former, m.traces[at])
		}
	}
}

// findCutOff compares the latest traces with the map, which may not have them yet.
func (m *Monitor) findCutOff() {
	dead := slices.DeleteFunc(slices.Clone(m.culprits), func(c *culprit) bool {
		c.cutOff = nil
		return c.Port != nil || c.told.Fault != Dead || c.revived != 0
	})
	earlier := m.cutOff
	m.cutOff = map[pattern.Flow]*cutOff{}
	if m.sprayed || len(dead)+len(earlier) == 0 {
		return
	}
	w := newWays(m.fabric.Map())
	for _, t := range m.traces {
		if w.reaches(t) {
			continue
		}
		cut := earlier[t.Flow]
		switch {
		case cut != nil && cut.qpn == t.qpn && !cut.undecided:
		case len(dead) > 0 && (m.awaitsLeaf(t.From) || m.awaitsLeaf(t.To)):
			cut = &cutOff{culprit: dead[0], qpn: t.qpn, undecided: true}
		default:
			cut = w.cutOffBy(dead, t)
		}
		if cut != nil {
			m.cutOff[t.Flow], cut.routers = cut, w.routersOf(t)
		}
		if cut != nil && cut.watched {
			cut.cutOff = append(cut.cutOff, t.Flow)
		}
	}
}

func (m *Monitor) awaitsLeaf(id pattern.ID) bool {
	return m.ports[id].inSurvey && leafOf(m.fabric.Map(), id) == topology.NoSwitch
}

func leafOf(topo *topology.Map, id pattern.ID) topology.SwitchID {
	if int(id) >= len(topo.Leaves) {
		return topology.NoSwitch
	}
	return topo.Leaves[id]
}

// release has the flows of a culprit that is over traced again.
func (m *Monitor) release(c *culprit) {
	for i := 0; i < len(m.traces) && len(m.cutOff) > 0; i++ {
		t := &m.traces[i]
		if cut := m.cutOff[t.Flow]; cut == nil || cut.culprit != c {
			continue
		}
		if s := m.streamOf(t.Flow); s != nil {
			m.closeStream(s)
		}
		delete(m.cutOff, t.Flow)
		t.hops, m.changed = nil, m.poll
		if h := m.ports[t.From].host; m.canTrace(t.Flow) {
			h.toTrace = append(h.toTrace, t.Flow)
		}
	}
}

// countsForCulprit reports whether the probes of a stream that is cut off say anything about its culprit.
func (m *Monitor) countsForCulprit(s *stream, l locate.Loss) bool {
	switch cut := s.cutOff; {
	case l.Sent == 0, !cut.watched:
		return false
	case l.Lost == l.Sent: // if others have come to life and it has not, it has a further fault
		s.wasDead = true
		return cut.revived == 0 || s.cameToLife || s.next <= cut.revived+1
	case s.wasDead && cut.shared && !s.cameToLife: // only a trace tells which culprit has recovered
		t := m.traces[m.traceOf[s.Flow]]
		if !isWhole(t) {
			m.retrace(s)
		}
		s.cameToLife = isWhole(t) && !newWays(m.fabric.Map()).avoids(cut.culprit, t)
		return s.cameToLife
	case s.wasDead:
		s.cameToLife = true
		return true
	default: // only the answers to its trace were lost
		cut.watched = false
		cut.cutOff = slices.DeleteFunc(cut.cutOff, func(flow pattern.Flow) bool { return flow == s.Flow })
		m.retrace(s)
		return false
	}
}

// ways tells where a trace ends, and how far that is from other switches.
type ways struct {
	*topology.Map
	owners     map[netip.Addr]topology.SwitchID
	neighbours [][]topology.SwitchID
	distances  [][]int // from each switch that has been asked for
}

func newWays(topo *topology.Map) *ways {
	w := &ways{
		Map: topo, owners: map[netip.Addr]topology.SwitchID{},
		neighbours: make([][]topology.SwitchID, len(topo.Switches)), distances: make([][]int, len(topo.Switches)),
	}
	for _, c := range topo.Cables {
		if address, err := netip.ParseAddr(c.ToPort); err == nil {
			w.owners[address] = c.To
		}
		if !topo.Switches[c.To].Silent && !topo.Switches[c.From].Silent {
			w.neighbours[c.From] = append(w.neighbours[c.From], c.To)
			w.neighbours[c.To] = append(w.neighbours[c.To], c.From)
		}
	}
	return w
}

// switchAt returns the switch at a hop of a trace, or NoSwitch.
func (w *ways) switchAt(t trace, hop int) topology.SwitchID {
	if hop == 0 {
		return leafOf(w.Map, t.From)
	}
	if id, known := w.owners[t.hops[hop]]; known {
		return id
	}
	return topology.NoSwitch
}

// reaches reports whether a trace goes all the way, as far as the map can tell. One that has lost the answers of the
// last hops may have too few.
func (w *ways) reaches(t trace) bool {
	if len(t.hops) == 0 {
		return true
	}
	last := len(t.hops) - 1
	at, to := w.switchAt(t, last), leafOf(w.Map, t.To)
	return t.hops[last].IsValid() && (at == to || at == topology.NoSwitch || to == topology.NoSwitch)
}

const unconnected = 1 << 16

func (w *ways) routersOf(t trace) int {
	from, to := leafOf(w.Map, t.From), leafOf(w.Map, t.To)
	if from == topology.NoSwitch || to == topology.NoSwitch || w.distance(from, to) == unconnected {
		return len(t.hops)
	}
	return max(len(t.hops), w.distance(from, to)+1)
}

func (w *ways) distance(from, to topology.SwitchID) int {
	if w.distances[from] == nil {
		found := make([]int, len(w.Switches))
		for id := range found {
			found[id] = unconnected
		}
		found[from] = 0
		for queue := []topology.SwitchID{from}; len(queue) > 0; queue = queue[1:] {
			for _, next := range w.neighbours[queue[0]] {
				if found[next] == unconnected {
					found[next], queue = found[queue[0]]+1, append(queue, next)
				}
			}
		}
		w.distances[from] = found
	}
	return w.distances[from][to]
}

// cutOffBy finds a culprit that lies on a shortest way from where a trace ends to its receiver.
func (w *ways) cutOffBy(dead []*culprit, t trace) (cut *cutOff) {
	last := len(t.hops) - 1
	for last > 0 && !t.hops[last].IsValid() {
		last--
	}
	if w.switchAt(t, last) == topology.NoSwitch {
		return nil
	}
	at, goal := w.switchAt(t, last), leafOf(w.Map, t.To)
	var next []*culprit // to the end of the trace
	for _, c := range dead {
		for _, cable := range w.cablesOf(c) {
			onTheWay := at == cable.From
			if goal != topology.NoSwitch && !w.Switches[cable.To].Silent {
				onTheWay = w.distance(at, cable.From)+1+w.distance(goal, cable.To) == w.distance(at, goal)
			}
			if onTheWay && at == cable.From && t.hops[last].IsValid() && !slices.Contains(next, c) {
				next = append(next, c)
			}
			if onTheWay {
				cut = &cutOff{culprit: c, qpn: t.qpn}
			}
		}
	}
	if next == nil {
		return cut
	}
	poorest := slices.MinFunc(next, func(a, b *culprit) int { return len(a.cutOff) - len(b.cutOff) })
	return &cutOff{culprit: poorest, qpn: t.qpn, watched: true, shared: len(next) > 1}
}

func (w *ways) cablesOf(c *culprit) (cables []topology.Cable) {
	for _, id := range c.Cables {
		cables = append(cables, w.Cables[id])
	}
	if c.Switch != nil {
		for _, other := range w.neighbours[*c.Switch] {
			into := topology.Cable{From: other, To: *c.Switch}
			cables = append(cables, into, into.Reversed())
		}
	}
	return cables
}

func isWhole(t trace) bool { return len(t.hops) > 0 && !slices.Contains(t.hops, netip.Addr{}) }

// avoids reports whether a trace shows that routing no longer takes its flow over a culprit.
func (w *ways) avoids(c *culprit, t trace) bool {
	if !isWhole(t) {
		return false
	}
	for hop := 1; hop < len(t.hops); hop++ {
		isIt := func(cable topology.Cable) bool {
			if cable.ToPort == "" { // no trace has shown which it is
				next := w.switchAt(t, hop)
				return w.switchAt(t, hop-1) == cable.From &&
					(next == cable.To || next == topology.NoSwitch || w.Switches[cable.To].Silent)
			}
			return cable.ToPort == t.hops[hop].String() && (!w.Bundled || w.switchAt(t, hop-1) == cable.From)
		}
		if slices.ContainsFunc(w.cablesOf(c), isIt) {
			return false
		}
	}
	return true
}
