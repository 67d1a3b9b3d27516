package monitor

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology/dump"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology/traced"
)

// This file keeps the map. A survey traces the paths of the ports that have come. After that, each stream is traced
// again now and then, and when it loses a probe, since routing may change.

const (
	gatherFor, gatherAtMost = 1 * second, 10 * second // a survey waits for further ports
	surveyPatience          = 60 * second             // for the traces of a batch

	retracePeriod, retracePause = 60 * second, 10 * second

	// A change of routing shows in the map only after this, so that the outage which has caused it is located first.
	redrawAfter = 5 * second
)

type paths struct {
	fabric      *locate.Fabric // nil until the first survey has ended
	labels      pattern.Labels
	loads       []int          // how many streams without a culprit cross each cable
	cableCounts []*locate.Loss // of each cable
	cableNamed  map[record.CableEnds]*locate.Loss
	scratch     []topology.CableID
	announced   string
	announceDue bool

	traces          []trace
	traceOf         map[pattern.Flow]int
	cutOff          map[pattern.Flow]*cutOff
	changed         poll // when the traces began to differ from the map; 0 if they do not
	drawn, rerouted poll

	arrived, waitingSince poll // when a fresh port last came, and when the first of them was seen

	schedule                *traced.Schedule // nil between surveys
	batchBegan, surveyEnded poll
}

type trace struct {
	pattern.Flow
	hops protocol.Hops
	qpn  uint32 // of its sender, whose source ports may depend on its QPs
}

func (m *Monitor) discover() error {
	switch {
	case m.schedule != nil:
		return m.continueSurvey()
	case m.surveyIsDue():
		return m.beginSurvey()
	case m.changed != 0 && m.poll-m.changed >= redrawAfter && m.poll-m.drawn >= m.redrawPause():
		_, err := m.draw()
		return err
	}
	return nil
}

// redrawPause grows with the fabric, as the work of drawing its map does.
func (m *Monitor) redrawPause() poll { return poll(len(m.ports)/256) * second }

func (m *Monitor) needsSurvey(p *port) bool {
	return p.fresh && p.up && !m.silent(p.host) && !p.host.surveying
}

func (m *Monitor) surveyIsDue() bool {
	if !slices.ContainsFunc(m.ports, m.needsSurvey) {
		m.waitingSince = m.poll
		return false
	}
	expected := slices.ContainsFunc(m.hosts, func(h *host) bool { return !h.heardOf })
	return m.poll-m.drawn >= m.redrawPause() &&
		(m.poll-m.arrived >= gatherFor && !expected || m.poll-m.waitingSince >= gatherAtMost)
}

func (m *Monitor) beginSurvey() error {
	schedule, err := traced.NewSchedule(m.endpoints)
	if err != nil {
		m.tellOnce("watching nothing yet, since no two hosts have a port of one rail")
		return nil //nolint:nilerr // further hosts may come
	}
	m.schedule = schedule
	for _, p := range m.ports {
		p.inSurvey = m.needsSurvey(p)
	}
	for _, t := range m.traces {
		if m.ports[t.From].inSurvey {
			m.askTrace(t.Flow)
		}
	}
	m.nextBatch()
	return m.continueSurvey()
}

func (m *Monitor) nextBatch() {
	m.batchBegan = m.poll
	for _, flow := range m.schedule.Next() {
		if _, tried := m.traceOf[flow]; !tried && (m.ports[flow.From].inSurvey || m.ports[flow.To].inSurvey) {
			m.askTrace(flow)
		}
	}
}

func (m *Monitor) continueSurvey() error {
	busy := func(h *host) bool { return h.surveying && m.poll-h.answered < pending }
	if slices.ContainsFunc(m.hosts, busy) && m.poll-m.batchBegan < surveyPatience {
		return nil
	}
	cables := len(m.loads)
	saturated, err := m.draw()
	// In a large fabric some cable is always seen too seldom, and further traces would only take memory.
	const few = 1000
	if grew := (len(m.loads)-cables)*few > cables; !saturated && !m.schedule.Done() && (grew || cables < few) {
		m.nextBatch()
		return err
	}
	for _, p := range m.ports {
		p.fresh, p.inSurvey = p.fresh && (!p.inSurvey || p.host.surveying), false
	}
	m.schedule, m.surveyEnded, m.announceDue = nil, m.poll, true
	for _, cut := range m.cutOff {
		if cut.undecided {
			m.changed = m.poll
		}
	}
	return err
}

func (m *Monitor) askTrace(flow pattern.Flow) {
	if h := m.ports[flow.From].host; m.canTrace(flow) && (!m.silent(h) || m.ports[flow.From].inSurvey) {
		h.toTrace, h.surveying = append(h.toTrace, flow), true
	}
}

func (m *Monitor) canTrace(flow pattern.Flow) bool {
	from, to := m.ports[flow.From], m.ports[flow.To]
	return from.up && from.state.Traceable && to.everUp &&
		from.address.GID.Unmap().Is4() == to.address.GID.Unmap().Is4()
}

// retrace also traces the way back of a path that is not known, since a trace counts only if both have one length.
func (m *Monitor) retrace(s *stream) {
	const mostWaiting = 1024
	s.traced = m.poll
	flows := []pattern.Flow{s.Flow}
	if !s.known {
		flows = append(flows, pattern.Flow{From: s.To, To: s.From, Path: s.Path})
	}
	for _, flow := range flows {
		if h := m.ports[flow.From].host; m.canTrace(flow) && len(h.toTrace) < mostWaiting {
			h.toTrace = append(h.toTrace, flow)
		}
	}
}

// lacksAHop reports whether a router has not answered a flow's traces, as it may not when it has many to answer.
func (m *Monitor) lacksAHop(flow pattern.Flow) bool {
	at, tried := m.traceOf[flow]
	return tried && slices.Contains(m.traces[at].hops, netip.Addr{})
}

func (m *Monitor) sendTraces() {
	const inAnOrder = 256
	for _, h := range m.hosts {
		if h.tracing != nil || len(h.toTrace) == 0 {
			continue
		}
		count, order := min(len(h.toTrace), inAnOrder), new(protocol.TraceOrder)
		h.tracing, h.toTrace, h.tracingQPNs = h.toTrace[:count], slices.Clone(h.toTrace[count:]), nil
		for _, flow := range h.tracing {
			from := m.ports[flow.From]
			h.tracingQPNs = append(h.tracingQPNs, from.address.QPN)
			order.Traces = append(order.Traces,
				protocol.Trace{Port: from.index, To: m.ports[flow.To].address.GID, Label: m.labels.Of(flow)})
		}
		m.Send(h.index, order)
	}
}

func (m *Monitor) takeTraces(h *host, r *protocol.TraceReport) error {
	if len(r.Paths) != len(h.tracing) {
		return errors.New("its traces are not of the paths that it was given")
	}
	for i, hops := range r.Paths {
		m.takeTrace(trace{h.tracing[i], hops, h.tracingQPNs[i]})
	}
	h.tracing, h.surveying = nil, h.surveying && len(h.toTrace) > 0
	return nil
}

// takeTrace keeps the hops that an earlier trace has shown and this one has not, as beyond a cable that has died.
func (m *Monitor) takeTrace(t trace) {
	at, tried := m.traceOf[t.Flow]
	if !tried {
		at, m.traceOf[t.Flow], m.traces = len(m.traces), len(m.traces), append(m.traces, trace{Flow: t.Flow})
	}
	earlier := &m.traces[at]
	merged, agree := merge(earlier.hops, t.hops)
	if agree && earlier.qpn == t.qpn {
		t.hops = merged
	}
	m.sampleTrace(t, agree)
	if m.sprayed && len(earlier.hops) > 0 { // the map has only the leaves
		*earlier = t
		return
	}
	if s := m.streamOf(t.Flow); s != nil && !agree {
		s.moved = true
		if m.poll-m.rerouted >= max(retracePause, m.redrawPause()) { // it is hardly the only one
			m.rerouted = m.poll
			m.eachStream(m.retrace)
		}
	}
	if m.changed == 0 && !slices.Equal(earlier.hops, t.hops) {
		m.changed = m.poll
	}
	*earlier = t
}

func merge(earlier, later protocol.Hops) (merged protocol.Hops, agree bool) {
	merged = make(protocol.Hops, max(len(earlier), len(later)))
	copy(merged, earlier)
	for i, hop := range later {
		if hop.IsValid() && merged[i].IsValid() && hop != merged[i] {
			return nil, false
		}
		if hop.IsValid() {
			merged[i] = hop
		}
	}
	return merged, true
}

// draw works out the map anew. Its error is that of --topology, which ends the watch only at the start.
func (m *Monitor) draw() (saturated bool, err error) {
	endpoints := slices.Clone(m.endpoints)
	for id, p := range m.ports {
		if !p.everUp {
			endpoints[id].Rail = -1 - id // which leaves it without a partner
		}
	}
	first := m.fabric == nil
	if !first {
		m.findCutOff()
	}
	m.fabric = nil // it is large, and need not outlast the making of the next
	traces := traced.NewTraces(endpoints)
	traces.KnownSprayed, m.drawnSprayed = m.sprayed, m.sprayed
	for _, t := range m.traces {
		if cut := m.cutOff[t.Flow]; cut != nil {
			traces.AddLength(t.Flow, cut.routers)
		} else {
			traces.Add(t.Flow, t.hops)
		}
	}
	for _, c := range m.culprits {
		for i := 0; i < len(c.former) && len(c.cutOff) > 0; i++ { // or else routing may have left it out
			traces.AddFormer(c.former[i].Flow, c.former[i].hops)
		}
	}
	seen := traces.Fabric()
	shown, flows := topology.Topology(seen), seen.Flows()
	if m.Topology != nil && len(seen.Map().Cables) == 0 {
		switch described, err := m.fitFiles(); {
		case err == nil:
			shown, flows = described, nil
		case first:
			return true, err
		default:
			m.note(record.NotChecked, "no cable is known any more: "+err.Error())
		}
	}
	m.fabric, m.changed, m.drawn = locate.New(shown, endpoints, flows), 0, m.poll
	if schedule, err := traced.NewSchedule(endpoints); err == nil {
		m.fabric.AddSpare(schedule.Next())
	}
	m.adoptMap()
	return seen.Saturated(), nil
}

func (m *Monitor) fitFiles() (topology.Topology, error) {
	ports := make([]dump.Port, len(m.ports))
	for id, p := range m.ports {
		e := m.endpoints[id]
		ports[id] = dump.Port{
			Host: e.Host, Device: e.Device, Rail: e.Rail, GUID: p.described.GUID, LID: uint16(p.address.LID),
		}
		if gid := p.address.GID.As16(); p.described.GUID == "" && p.address.LID != 0 { // it was down at first
			ports[id].GUID = fmt.Sprintf("%#x", gid[8:])
		}
	}
	described, err := m.Topology.Fit(ports)
	if err != nil {
		return nil, fmt.Errorf("--topology: %w", err)
	}
	return described, nil
}

func (m *Monitor) endsOf(id topology.CableID) (ends record.CableEnds) {
	ends.From, ends.To = m.fabric.Map().Ends(id)
	return ends
}

// adoptMap carries the counts, the culprits and the streams over to a new map, in which the cables have other IDs.
func (m *Monitor) adoptMap() {
	named := map[record.CableEnds]*locate.Loss{}
	m.cableCounts = nil
	for id := range m.fabric.Map().Cables {
		ends := m.endsOf(topology.CableID(id))
		if named[ends] == nil {
			named[ends] = m.cableNamed[ends]
		}
		if named[ends] == nil {
			named[ends] = new(locate.Loss)
		}
		m.cableCounts = append(m.cableCounts, named[ends])
	}
	m.cableNamed = named
	m.findCulpritsAgain()
	m.placeAll()
	for _, p := range m.ports {
		for _, s := range slices.Clone(p.out) {
			if s.moved { // its counts are of two paths
				m.closeStream(s)
			}
		}
	}
}

// announce says what is watched, if a survey has changed that.
func (m *Monitor) announce() {
	if !m.announceDue || m.sprayed != m.drawnSprayed {
		return
	}
	ports, hosts, crossed := 0, map[*host]bool{}, map[topology.CableID]bool{}
	for _, p := range m.ports {
		if len(p.out) > 0 {
			ports, hosts[p.host] = ports+1, true
		}
	}
	m.eachStream(func(s *stream) {
		for _, id := range s.cables {
			crossed[id] = true
		}
	})
	summary := fmt.Sprintf("watching %d ports of %d hosts", ports, len(hosts))
	switch {
	case len(m.loads) > 0:
		summary += fmt.Sprintf(", and %d of the %d known directions of cables between switches",
			len(crossed), len(m.loads))
	case m.sprayed:
		summary += "; the switches spray each flow over all paths, so losses between them are not located"
	default:
		summary += "; no cable between switches is known, so losses there are not located"
	}
	m.announceDue = false
	m.tellOnce(summary)
}

func (m *Monitor) tellOnce(summary string) {
	if summary != m.announced {
		m.announced = summary
		m.note(record.Standard, summary)
	}
}
