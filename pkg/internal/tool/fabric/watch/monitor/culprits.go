package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/blame"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// This file follows a part from its blame to its recovery.

// The scopes of the records. Losses that are not located have the scope of a link.
const (
	ScopeHost     = string(blame.Host)
	ScopeEndpoint = string(blame.Endpoint)
	ScopeCable    = string(blame.Cable)
	ScopeSwitch   = string(blame.Switch)
	ScopeLink     = string(blame.Link)
)

// The faults of the records.
const (
	Dead   = "dead"
	Lossy  = "lossy"
	Down   = "down"   // as the port itself says
	Absent = "absent" // of a host, or of a port that its agent cannot use
)

// convincing is how many losses would have been expected, had a fault gone on, in the time that ends it.
const convincing = 14

// surelyDead is how many probes in a row a part must lose to be dead, though it has only been lossy before.
const surelyDead = 50

type culprit struct {
	locate.Finding
	receiving bool
	told      *record.Culprit
	marks     []mark // of its cables or its switch
	streams   int    // that cross it, and no other culprit

	former  []trace        // that crossed it when it was blamed
	cutOff  []pattern.Flow // those that are watched
	revived poll           // in which probes have arrived again; 0 while they are being lost

	began     time.Time
	loss      locate.Loss // up to its last loss
	last      poll        // with a loss
	lastLoss  locate.Loss // in that poll
	lastTime  time.Time
	lastTook  time.Duration // until the next poll, which is late if the leader was held up
	clean     int           // probes that have arrived since
	deadSince poll          // no probe has arrived since
	deadLost  int
	retraced  poll // when its streams were traced, to see whether they still cross it
}

func (c *culprit) crosses(m *topology.Map, flow pattern.Flow, cables []topology.CableID) bool {
	switch {
	case c.Port != nil && c.receiving:
		return flow.To == *c.Port
	case c.Port != nil:
		return flow.From == *c.Port
	case c.Switch != nil:
		leadsThere := func(id topology.CableID) bool { return m.Cables[id].To == *c.Switch }
		return m.Leaves[flow.From] == *c.Switch || slices.ContainsFunc(cables, leadsThere)
	default:
		return slices.Contains(cables, c.Cables[0])
	}
}

func (c *culprit) flows(f *locate.Fabric) []pattern.Flow {
	switch {
	case c.Port != nil:
		return f.FlowsOfPort(*c.Port, c.receiving)
	case c.Switch != nil:
		return f.FlowsOfSwitch(*c.Switch)
	default:
		return f.FlowsOfCable(c.Cables[0])
	}
}

func (m *Monitor) culpritsOn(flow pattern.Flow, cables []topology.CableID) (found []*culprit) {
	cut := m.cutOff[flow]
	for _, c := range m.culprits {
		crosses := cut != nil && cut.culprit == c
		if cut == nil || c.Port != nil {
			crosses = c.crosses(m.fabric.Map(), flow, cables)
		}
		if crosses {
			found = append(found, c)
		}
	}
	return found
}

// blame makes a culprit of a finding, unless it cannot be told yet whether the part is dead or only lossy.
func (m *Monitor) blame(w locate.Weighing, polls span) {
	var streams []*stream
	for _, count := range w.Crossing {
		streams = append(streams, m.streamOf(count.Flow))
	}
	at := func(p poll) (l locate.Loss) {
		for _, s := range streams {
			l.Add(s.at(p))
		}
		return l
	}
	total, lossy := sum(w.Crossing)
	longestGap := convincing * polls.length() / poll(total.Lost)
	for at(polls.last).Lost == 0 {
		polls.last--
	}
	polls.first = polls.last
	for p := polls.last - 1; polls.first-p <= longestGap+1 && m.poll-p < history; p-- {
		if at(p).Lost > 0 {
			polls.first = p
		}
	}

	c := &culprit{Finding: w.Finding, receiving: w.Receiving, began: m.timeOf(polls.first)}
	fault := Lossy
	for p := polls.first; p < m.poll; p++ {
		c.count(m, p, at(p))
		if c.deadLost >= locate.LeastLost {
			fault = Dead
		}
	}
	// The first polls of an outage have some probes that arrived, since hosts get a poll at different times.
	mayBeDead := polls.length() < 2*second || 2*total.Lost > total.Sent && total.Lost < surelyDead
	if fault == Lossy && mayBeDead && at(polls.last+1).Sent == 0 {
		return
	}
	if fault == Dead { // it has died so far into its first poll
		c.began = c.began.Add(m.share(polls.first, 1-at(polls.first).Rate()))
	}
	evidence := fmt.Sprintf("%d of %d probes over it were lost (%.3g%%), on %d of %d paths; beside it, %d of %d",
		total.Lost, total.Sent, 100*total.Rate(), lossy, len(w.Crossing), w.Beside.Lost, w.Beside.Sent)
	m.tellCulprit(c, fault, evidence, len(w.Crossing), lossy)
	c.revived = 0 // the first poll of an outage has probes that arrived
	m.keepFormer(c, w.Crossing)
	m.culprits = append(m.culprits, c)
	if fault == Dead && c.Port == nil { // some flows may have been traced since it died
		m.findCutOff()
	}
	m.placeAll()
}

// share returns a part of the time from a poll to the next.
func (m *Monitor) share(p poll, part float64) time.Duration {
	return time.Duration(float64(m.timeOf(p+1).Sub(m.timeOf(p))) * part)
}

func (c *culprit) count(m *Monitor, p poll, l locate.Loss) {
	if l.Lost > 0 && p > c.last {
		c.loss.Sent, c.clean = c.loss.Sent+c.clean, 0
		c.last, c.lastLoss, c.lastTime, c.retraced = p, locate.Loss{}, m.timeOf(p), 0
		c.lastTook = m.share(p, 1)
	}
	if p > c.last {
		c.clean += l.Sent
	} else {
		c.loss.Add(l)
	}
	if p == c.last {
		c.lastLoss.Add(l)
	}
	switch {
	case l.Lost < l.Sent && c.revived == 0 && p >= c.last:
		c.revived = p
	case l.Lost > 0 && l.Lost == l.Sent && p > c.revived+1:
		c.revived = 0
	}
	if l.Lost < l.Sent {
		c.deadSince, c.deadLost = max(c.deadSince, p+1), 0
	} else if p >= c.deadSince {
		c.deadLost += l.Lost
	}
}

func (m *Monitor) tellCulprit(c *culprit, fault, evidence string, flows, lossy int) {
	r := &record.Culprit{
		Endpoints: []string{}, Fault: fault, Flows: flows, BadFlows: lossy, Evidence: evidence,
		Began: record.Of(record.Timestamp(c.began)),
	}
	when := ""
	c.marks = nil
	switch topo := m.fabric.Map(); {
	case c.Port != nil:
		r.Scope, r.Part, r.Direction = ScopeEndpoint, m.ports[*c.Port].name, string(blame.Sending)
		if c.receiving {
			r.Direction = string(blame.Receiving)
		}
		r.Endpoints, when = []string{r.Part}, " when "+r.Direction
	case c.Switch != nil:
		r.Scope, r.Part, c.marks = ScopeSwitch, topo.Switches[*c.Switch].Name, []mark{{from: namesOf(topo, *c.Switch)}}
		if !strings.HasPrefix(r.Part, "the ") && !topo.Switches[*c.Switch].Silent {
			r.Part = "the switch " + r.Part
		}
	default:
		var cables []string
		for _, id := range c.Cables {
			cables, c.marks = append(cables, "the cable "+topo.Describe(id, false)), append(c.marks, markOf(topo, id))
			r.Group = append(r.Group, m.endsOf(id))
		}
		r.Scope, r.Part, r.CableEnds = ScopeCable, strings.Join(cables, " or "), r.Group[0]
		if len(r.Group) == 1 {
			r.Group = nil
		}
	}
	r.Summary = r.Part + map[string]string{Dead: " is dead", Lossy: " loses packets"}[fault] + when
	c.told = r
	m.Tell(r)
}

// A mark finds a cable or a switch in a new map. There a switch may be named by another of its addresses.
type mark struct {
	from, to []string // the names of the switches
	toPort   string
}

func markOf(topo *topology.Map, id topology.CableID) mark {
	c := topo.Cables[id]
	return mark{namesOf(topo, c.From), namesOf(topo, c.To), c.ToPort}
}

// namesOf returns a switch's name, and those of the ends of the cables into it.
func namesOf(topo *topology.Map, id topology.SwitchID) []string {
	names := []string{topo.Switches[id].Name}
	for i, c := range topo.Cables {
		if c.To == id && c.ToPort != "" {
			_, end := topo.Ends(topology.CableID(i))
			names = append(names, end)
		}
	}
	return names
}

func switchesNamed(topo *topology.Map, names []string) (found []topology.SwitchID) {
	for id, s := range topo.Switches {
		if s.Name == names[0] {
			found = append(found, topology.SwitchID(id))
		}
	}
	named := map[string]bool{}
	for _, name := range names {
		named[name] = true
	}
	for id, c := range topo.Cables {
		if _, end := topo.Ends(topology.CableID(id)); named[end] && !slices.Contains(found, c.To) {
			found = append(found, c.To)
		}
	}
	return found
}

// cableIn returns -1 if the cable is not in the map. Where a dead cable has answered no trace, its far end is a guess.
func (k mark) cableIn(topo *topology.Map) topology.CableID {
	from, to := switchesNamed(topo, k.from), switchesNamed(topo, k.to)
	mayBeIt := func(c topology.Cable) bool { return c.ToPort == k.toPort && slices.Contains(from, c.From) }
	id := slices.IndexFunc(topo.Cables, func(c topology.Cable) bool { return mayBeIt(c) && slices.Contains(to, c.To) })
	if id < 0 && k.toPort == "" {
		id = slices.IndexFunc(topo.Cables, mayBeIt)
	}
	return topology.CableID(id)
}

const routedAround = "routing no longer takes probes over it, so it may still be bad"

// findCulpritsAgain gives the culprits their IDs in a new map.
func (m *Monitor) findCulpritsAgain() {
	topo := m.fabric.Map()
	m.culprits = slices.DeleteFunc(m.culprits, func(c *culprit) (gone bool) {
		if c.Switch != nil {
			*c.Switch = append(switchesNamed(topo, c.marks[0].from), topology.NoSwitch)[0]
			gone = *c.Switch == topology.NoSwitch
		}
		for i := range c.Cables {
			c.Cables[i] = c.marks[i].cableIn(topo)
			gone = gone || c.Cables[i] < 0
		}
		if gone {
			m.tellRecovery(c.told, c.began, m.endOf(c), routedAround)
			m.release(c)
		}
		return gone
	})
}

func (m *Monitor) judgeCulprits() {
	before := len(m.culprits)
	m.culprits = slices.DeleteFunc(m.culprits, m.judgeCulprit)
	if len(m.culprits) < before {
		m.placeAll()
	}
}

func (m *Monitor) judgeCulprit(c *culprit) (recovered bool) {
	if c.told.Fault == Lossy && c.deadLost >= surelyDead {
		died := m.timeOf(c.deadSince)
		m.tellEnd(c.told, c.began, died, c.told.Part+" has got worse after ", "")
		c.began, c.loss = died, locate.Loss{Sent: c.deadLost, Lost: c.deadLost}
		m.tellCulprit(c, Dead, fmt.Sprintf("the last %d probes over it were lost", c.deadLost), c.streams, c.streams)
	}
	if float64(c.clean)*c.loss.Rate() < convincing {
		return false
	}
	var streams []*stream
	m.eachStream(func(s *stream) {
		if slices.Contains(s.blamed, c) {
			streams = append(streams, s)
		}
	})
	if c.retraced == 0 {
		c.retraced = m.poll
		for _, s := range streams {
			m.retrace(s)
		}
	}
	if m.poll-c.retraced < second && !m.ending {
		return false
	}
	evidence, moved := fmt.Sprintf("%d probes over it were lost, and the last %d arrived", c.loss.Lost, c.clean), 0
	for _, s := range streams {
		s.voidUntil = c.last + 1 // a host that answers late may yet report losses of that time
		if s.moved || s.cutOff != nil && newWays(m.fabric.Map()).avoids(c, m.traces[m.traceOf[s.Flow]]) {
			moved++
		}
	}
	if 2*moved > len(streams) {
		evidence = routedAround
	}
	m.tellRecovery(c.told, c.began, m.endOf(c), evidence)
	m.release(c)
	return true
}

// endOf returns the time of a culprit's last loss.
func (m *Monitor) endOf(c *culprit) time.Time {
	part := 1.0
	if c.told.Fault == Dead {
		part = c.lastLoss.Rate()
	}
	return c.lastTime.Add(time.Duration(part * float64(c.lastTook)))
}

func (m *Monitor) tellRecovery(c *record.Culprit, began, ended time.Time, evidence string) {
	words := " has recovered after "
	switch {
	case evidence == routedAround:
		words = " is out of use after "
	case c.Scope == ScopeLink:
		words = " has no more losses that are not located, after "
	case c.Direction != "":
		words = " has recovered when " + c.Direction + " after "
	}
	m.tellEnd(c, began, ended, c.Part+words, evidence)
}

func (m *Monitor) tellEnd(c *record.Culprit, began, ended time.Time, summary, evidence string) {
	length := max(ended.Sub(began), 0).Round(time.Millisecond)
	m.Tell(&record.Recovered{
		Part: c.Part, Scope: c.Scope, Fault: c.Fault, Direction: c.Direction, Began: record.Timestamp(began),
		Seconds: length.Seconds(), Summary: summary + seconds(length), Evidence: evidence,
	})
}
