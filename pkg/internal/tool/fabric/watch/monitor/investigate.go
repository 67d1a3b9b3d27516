package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// This file looks into the losses that no culprit explains.

const (
	mostInvestigations = 8 // in a tick

	followedFor = 90 * second // after a stream's last loss, so long does it get more probes

	unlocatedPause = 10 * time.Second // without losses that are not located, after which they are over
)

// unlocated is one event for all the losses that no part explains, however many streams have them.
type unlocated struct {
	told         *record.Culprit
	began, ended time.Time
	lasts        bool // as of the last tick
}

func (m *Monitor) investigate() {
	var leads []*stream
	m.eachStream(func(s *stream) {
		if s.allLost > 0 {
			leads = append(leads, s)
		}
	})
	slices.SortStableFunc(leads, func(a, b *stream) int { // an outage comes first, while it lasts
		return cmp.Or(b.at(b.lastLoss).Lost-a.at(a.lastLoss).Lost, b.allLost-a.allLost,
			cmp.Compare(b.lastLoss, a.lastLoss))
	})
	m.putUntracedLast(leads)
	weighed, investigations, stubborn := map[pattern.Flow]bool{}, 0, false
	for _, l := range leads {
		if l.allLost == 0 || weighed[l.Flow] || investigations == mostInvestigations {
			continue
		}
		investigations++
		polls, w := m.weigh(l)
		for _, c := range w.Crossing {
			weighed[c.Flow] = true
		}
		// An outage moves flows only after they have lost their probes, since routing then avoids the cable.
		_, outage := l.outage()
		moved := slices.ContainsFunc(w.Crossing, func(c locate.Count) bool { return m.streamOf(c.Flow).moved })
		switch {
		case m.awaitsMap(w.Finding, polls):
		case w.Located() && (outage || !moved):
			m.blame(w, polls)
		default:
			stubborn = m.pursue(w, polls) || stubborn
		}
	}
	if m.unlocated != nil {
		m.unlocated.lasts = stubborn
	}
	m.judgeUnlocated()
}

// awaitsMap reports whether a finding rests on a switch that answers no trace, while further traces may yet show that
// only its answers were lost. The streams that lose probes are traced again, and the map is then drawn anew.
func (m *Monitor) awaitsMap(found locate.Finding, polls span) bool {
	topo := m.fabric.Map()
	leadsToSilence := func(id topology.CableID) bool { return topo.Switches[topo.Cables[id].To].Silent }
	silent := found.Switch != nil && topo.Switches[*found.Switch].Silent ||
		slices.ContainsFunc(found.Cables, leadsToSilence)
	return silent && polls.length() < 2*redrawAfter && (m.changed != 0 || polls.length() < 2*second)
}

func (m *Monitor) judgeUnlocated() {
	if u := m.unlocated; u != nil && !u.lasts && (m.now.Sub(u.ended) > unlocatedPause || m.ending) {
		m.tellRecovery(u.told, u.began, u.ended, "")
		m.unlocated = nil
	}
}

// putUntracedLast moves the outages of cables that answer no trace behind the others. Such a cable may be one that is
// known by name, and that has died since. Only the first that is blamed gets a line.
func (m *Monitor) putUntracedLast(leads []*stream) {
	isSilent := func(id topology.CableID) bool { return m.fabric.Map().Cables[id].ToPort == "" }
	var traced, untraced []*stream
	for _, s := range leads {
		if _, outage := s.outage(); !outage {
			break
		}
		if slices.ContainsFunc(s.cables, isSilent) {
			untraced = append(untraced, s)
		} else {
			traced = append(traced, s)
		}
	}
	copy(leads, append(traced, untraced...))
}

// weigh compares a stream with those around it, over the time in which it has lost probes.
func (m *Monitor) weigh(bad *stream) (span, locate.Weighing) {
	const sample = 256 // streams that are taken wherever they are
	near := m.switchesOf(nil, bad)
	isNear := func(id topology.SwitchID) bool { return slices.Contains(near, id) }
	polls, outage := bad.outage()
	var streams []*stream
	var switches []topology.SwitchID
	m.eachStream(func(s *stream) {
		switches = m.switchesOf(switches[:0], s)
		related := s.from == bad.from || s.to == bad.to || slices.ContainsFunc(switches, isNear)
		if len(s.blamed) == 0 && (related || len(streams) < sample || s.allLost > 0 && !bad.known) {
			streams = append(streams, s)
		}
		if related && s.allLost > 0 && !outage {
			polls.last = max(polls.last, s.lastLoss)
		}
	})
	counts := make([]locate.Count, 0, len(streams))
	for _, s := range streams {
		if l := s.over(polls); l.Sent > 0 {
			counts = append(counts, locate.Count{Flow: s.Flow, Loss: l})
		}
	}
	return polls, m.fabric.Weigh(bad.Flow, counts, func(flow pattern.Flow) bool {
		m.scratch, _ = m.fabric.Path(m.scratch[:0], flow)
		return m.usable(flow) && m.culpritsOn(flow, m.scratch) == nil
	})
}

func (m *Monitor) switchesOf(switches []topology.SwitchID, s *stream) []topology.SwitchID {
	if leaf := m.fabric.Map().Leaves[s.From]; leaf != topology.NoSwitch {
		switches = append(switches, leaf)
	}
	for _, id := range s.cables {
		switches = append(switches, m.fabric.Map().Cables[id].To)
	}
	return switches
}

// outage returns the last run of polls with losses, if most of its probes were lost. Otherwise it returns the span of
// all losses.
func (s *stream) outage() (_ span, found bool) {
	all := s.losses()
	run := span{all.last, all.last}
	for run.first > all.first && (s.at(run.first-1).Lost > 0 || s.at(run.first-1).Sent == 0) {
		run.first--
	}
	if l := s.over(run); l.Lost >= 3 && 2*l.Lost >= l.Sent {
		return run, true
	}
	return all, false
}

func sum(counts []locate.Count) (total locate.Loss, lossy int) {
	for _, c := range counts {
		total.Add(c.Loss)
		lossy += min(c.Lost, 1)
	}
	return total, lossy
}

// pursue sends more probes for losses that are not located yet. It reports whether those still count as a fault.
func (m *Monitor) pursue(w locate.Weighing, polls span) (stubborn bool) {
	l, lossy := sum(w.Crossing)
	quietFor, since := m.poll-polls.last, locate.Loss{}
	for _, c := range w.Crossing {
		since.Add(m.streamOf(c.Flow).over(span{polls.last + 1, m.poll}))
	}
	// The span begins and ends with a loss, and so overstates the rate.
	over := l.Lost >= locate.LeastLost && quietFor > 5*second && float64(since.Sent)*l.Rate() > 2*convincing
	stubborn = l.Lost >= locate.LeastLost && m.unlocated != nil || overdue(l, polls)
	if (over || stubborn) && m.unlocated == nil {
		m.tellUnlocated(w.Crossing, lossy, polls)
	}
	if ended := m.timeOf(polls.last + 1); (over || stubborn) && ended.After(m.unlocated.ended) {
		m.unlocated.ended = ended
	}
	if over {
		for _, c := range w.Crossing {
			m.streamOf(c.Flow).forget()
		}
		return true // other streams may have the same losses
	}
	for i := 0; i < len(w.Wanted) && quietFor < followedFor; i++ {
		m.focus(w.Wanted[i])
	}
	return stubborn
}

// overdue reports whether losses would have been located by now, if one part had them.
func overdue(l locate.Loss, polls span) bool {
	if polls.length() < 60*second {
		return polls.length() >= 10*second && l.Lost >= 300
	}
	return l.Lost >= 100 || l.Lost >= 30 && l.Rate() >= 0.003
}

func (m *Monitor) tellUnlocated(counts []locate.Count, lossy int, polls span) {
	const part, mostNamed = "the fabric", 3
	counts = slices.Clone(counts)
	slices.SortStableFunc(counts, func(a, b locate.Count) int { return b.Lost - a.Lost })
	var flows []string
	for _, c := range counts[:min(lossy, mostNamed)] {
		flows = append(flows, fmt.Sprintf("%d of %d from %s to %s",
			c.Lost, c.Sent, m.ports[c.From].name, m.ports[c.To].name))
	}
	u := &unlocated{began: m.timeOf(polls.first)}
	u.told = &record.Culprit{
		Part: part, Scope: ScopeLink, Endpoints: []string{}, Fault: Lossy, Flows: len(counts), BadFlows: lossy,
		Summary:  part + " loses packets: not located",
		Evidence: "probes were lost, such as " + strings.Join(flows, ", "),
		Began:    record.Of(record.Timestamp(u.began)),
	}
	m.unlocated = u
	m.Tell(u.told)
}
