package leader

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/blame"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology/dump"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology/traced"
)

// This file learns the paths of flows: from the files of --topology, or by having the agents trace them.

// readTopology matches the files with the endpoints, and gives flows their labels.
func (l *leader) readTopology() error {
	endpoints := l.outcome.Endpoints
	holds, ports := make([]bool, len(endpoints)), make([]dump.Port, len(endpoints))
	for id, e := range endpoints {
		p := l.agentPorts[id].described()
		holds[id] = p.IP.IsValid() && (p.Bond == nil || l.Config.QPs == 1) // a bond needs its QPs on all its members
		l.paths.RoutedByLID = l.paths.RoutedByLID || p.GUID != ""
		ports[id] = dump.Port{Host: e.Host, Device: e.Device, Rail: e.Rail, GUID: p.GUID, LID: p.LID}
	}
	l.outcome.Labels = pattern.NewLabels(l.Hello.Run, holds)
	l.paths.Labels, l.paths.Reads = l.outcome.Labels, l.Config.Fetches()
	if l.Topology == nil {
		return nil
	}
	described, err := l.Topology.Fit(ports)
	if err != nil {
		return fmt.Errorf("--topology: %w", err)
	}
	l.paths.Fabric, l.outcome.Map = locate.New(described, endpoints, nil), described.Map()
	if !slices.Contains(holds, false) {
		l.paths.Fabric.UseLabels()
	}
	return nil
}

// discover traces paths until further ones are unlikely to show further cables.
func (l *leader) discover(ctx context.Context) error {
	endpoints := l.outcome.Endpoints
	schedule, err := traced.NewSchedule(endpoints)
	if err != nil {
		return err
	}
	traces := traced.NewTraces(endpoints)
	var fabric *traced.Fabric
	for !schedule.Done() && (fabric == nil || !fabric.Saturated() || fabric.WantsPathsOverBundles()) {
		if err := l.trace(ctx, traces, schedule.Next()); err != nil {
			return err
		}
		fabric = traces.Fabric()
	}
	if doubtful := traces.Doubtful(); len(doubtful) > 0 && !traces.Sprayed() {
		l.traced = fabric
		t := task{phase: finding.ReachRetest, kind: protocol.Ping, length: pingRetest}
		pings, err := l.retestTogether(ctx, t, doubtful)
		if err != nil {
			return err
		}
		for _, ping := range pings {
			if ping.Dead {
				traces.MarkDead(ping.Flow)
			}
		}
	}
	l.traced, fabric = nil, traces.Fabric()
	if m := fabric.Map(); len(m.Cables) > 0 || len(m.Switches) > 0 && l.paths.Fabric == nil {
		l.traced, l.paths.Fabric, l.outcome.Map = fabric, locate.New(fabric, endpoints, fabric.Flows()), m
	}
	return nil
}

// traceBothWays finds the paths of flows and of their acknowledgements, unless that has been tried before.
func (l *leader) traceBothWays(ctx context.Context, flows ...pattern.Flow) error {
	if l.traced == nil {
		return nil
	}
	var untried []pattern.Flow
	for _, flow := range flows {
		for _, way := range []pattern.Flow{flow, flow.Reversed()} {
			if !l.traced.Tried(way) {
				untried = append(untried, way)
			}
		}
	}
	defer l.traced.Extend()
	return l.trace(ctx, l.traced.Traces, untried)
}

// mostBadFlows is how many bad flows of a survey are traced.
const mostBadFlows = 16384

// traceBadFlows finds the paths of a survey's bad flows, so that a blamed cable can account for them. Flows may be
// slow by the million where they share cables, so the more serious faults come first.
func (l *leader) traceBadFlows(ctx context.Context, survey *blame.Survey) error {
	if l.traced == nil {
		return nil
	}
	var byFault [blame.Limited][]pattern.Flow
	usual := survey.Usual()
	for _, sample := range survey.Samples {
		fault := survey.FaultOf(sample, usual[survey.Endpoints[sample.From].Rail])
		if fault.Bad() && len(byFault[fault]) < mostBadFlows {
			byFault[fault] = append(byFault[fault], sample.Flow)
		}
	}
	bad := slices.Concat(byFault[:]...)
	return l.traceBothWays(ctx, bad[:min(len(bad), mostBadFlows)]...)
}

// trace has the senders of flows trace their paths. Switches limit their answers, so it tries again after gaps.
func (l *leader) trace(ctx context.Context, into *traced.Traces, flows []pattern.Flow) error {
	const tries = 3
	for range tries {
		if err := l.traceOnce(ctx, into, flows); err != nil {
			return err
		}
		flows = into.WorthRepeating(flows)
	}
	return nil
}

func (l *leader) traceOnce(ctx context.Context, into *traced.Traces, flows []pattern.Flow) error {
	const inAnOrder = 256 // which an agent answers within a few seconds, even if no router does
	for len(flows) > 0 {
		l.beginStep()
		var later []pattern.Flow
		for _, flow := range flows {
			from, to := l.agentPorts[flow.From], l.agentPorts[flow.To].described().IP
			switch label := l.paths.Labels.Of(flow); {
			case label == 0, l.lost(flow), from.described().IP.Is4() != to.Is4():
			case len(from.tracing) == inAnOrder:
				later = append(later, flow)
			default:
				l.involve(from.agent)
				from.tracing = append(from.tracing, flow)
				trace := protocol.Trace{Port: from.port, To: to, Label: label}
				from.traceOrder.Traces = append(from.traceOrder.Traces, trace)
			}
		}
		order := func(m *agent) protocol.Message { return &m.traceOrder }
		if err := l.exchange(ctx, 4*l.Hello.Patience, order); err != nil {
			return err
		}
		for _, m := range l.scratch.involved {
			for i, hops := range m.hops {
				into.Add(m.tracing[i], hops)
			}
		}
		flows = later
	}
	return nil
}

// receiveTraces takes an agent's answer to a TraceOrder.
func (m *agent) receiveTraces(report *protocol.TraceReport) error {
	if !m.awaited || len(report.Paths) != len(m.tracing) || m.tracing == nil {
		return errors.New("its traces are not of the paths that it was given")
	}
	m.hops, m.awaited = report.Paths, false
	return nil
}

// labelsOf returns the flow labels of a flow's payload and of its acknowledgements. The QPs that are to fill a bond
// get none, since one label would put them all on one member.
func (l *leader) labelsOf(flow pattern.Flow, kind protocol.Kind) (payload, acks uint32) {
	if kind == protocol.Fill && (l.outcome.Ports[flow.From].Bond != nil || l.outcome.Ports[flow.To].Bond != nil) {
		return 0, 0
	}
	return l.paths.Labels.Of(flow), l.paths.Labels.Of(flow.Reversed())
}
