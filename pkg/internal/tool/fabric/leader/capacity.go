package leader

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/config"
	"github.com/perftest-go/perftest-go/pkg/internal/output/explain"
	"github.com/perftest-go/perftest-go/pkg/internal/result"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/blame"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
)

// This file checks each port against the rate that its link and its PCIe slot allow. Comparing the flows with each
// other is not enough: ports that are all equally slow have no outlier, and flows that share a link say little
// about the ports behind it.

const (
	capacityRounds = 3 // enough partners to tell a port's own fault from a partner's
	capacityLength = 500 * time.Millisecond

	// Below these, the adapter's message rate or the round trip may limit a flow before the link does.
	leastFillingSize, leastFillingQueue = 16 << 10, 512 << 10
)

// WhyNotFilling says why the test's flows are not meant to fill a link, or returns "" if they are.
func WhyNotFilling(cfg *config.Config) string {
	inFlight := cfg.Queues.TxDepth
	if cfg.Fetches() && cfg.Queues.Reads != config.Auto {
		inFlight = min(inFlight, cfg.Queues.Reads)
	}
	size := cfg.Sizes()[0]
	switch {
	case cfg.Transfer > 0 || cfg.Scatter > 0 || cfg.SGEs > 1:
		return "a sound adapter may be slower with --transfer, --scatter or --sge"
	case cfg.Metric == config.Latency:
		return "a test of latency does not load them"
	case cfg.Pace.Limit > 0:
		return "--rate_limit keeps the flows below them"
	case cfg.Verify:
		return "the CPU sets the pace of --verify"
	case cfg.Verb == config.Atomic, size < leastFillingSize, cfg.Transport == config.UD,
		cfg.Transport == config.SRD && cfg.Verb == config.Send:
		return "messages of under 16 KiB need not fill a link"
	case size*inFlight*cfg.QPs < leastFillingQueue:
		return "a flow with under 512 KiB in flight need not fill a link"
	default:
		return ""
	}
}

// pathOf describes the path between two ports for package explain.
func (l *leader) pathOf(flow pattern.Flow) explain.Path {
	from, to := &l.outcome.Ports[flow.From], &l.outcome.Ports[flow.To]
	mtu := min(from.PortMTU, to.PortMTU)
	if asked := l.Config.Path.MTU; asked != config.Auto {
		mtu = min(mtu, asked)
	}
	return explain.Path{Config: l.Config, Hosts: &result.Hosts{Local: *from, Remote: *to}, MTU: mtu}
}

// A capacity is the Gb/s that a port must reach, and the directions in which it has done so.
type capacity struct {
	needed         float64 // 0 if its rate is not checked
	sent, received bool
}

func (c capacity) shown() bool { return c.needed == 0 || c.sent && c.received }

// findAttainable works out what each port's link and slot allow.
func (l *leader) findAttainable() {
	l.attainable, l.capacities = make([]float32, len(l.agentPorts)), make([]capacity, len(l.agentPorts))
	for id, s := range l.agentPorts {
		if !s.described().Software {
			own := pattern.Flow{From: pattern.ID(id), To: pattern.ID(id)}
			l.attainable[id] = float32(l.pathOf(own).AttainableGbps(l.Config.Size))
		}
	}
	if WhyNotFilling(l.Config) != "" {
		return
	}
	// The fastest port of a rail can go no faster than the second fastest, which is its best partner.
	for _, rail := range byRail(l.outcome.Endpoints) {
		slices.SortFunc(rail, func(a, b pattern.ID) int { return cmp.Compare(l.attainable[b], l.attainable[a]) })
		for i := 0; i < len(rail) && len(rail) > 1; i++ {
			l.capacities[rail[i]].needed = blame.LeastShare * float64(l.attainable[rail[max(i, 1)]])
		}
	}
}

// byRail groups endpoints, in the order of their rails' first appearance.
func byRail(endpoints []pattern.Endpoint) (rails [][]pattern.ID) {
	at := map[int]int{}
	for id, e := range endpoints {
		if _, seen := at[e.Rail]; !seen {
			at[e.Rail], rails = len(rails), append(rails, nil)
		}
		rails[at[e.Rail]] = append(rails[at[e.Rail]], pattern.ID(id))
	}
	return rails
}

// noteCapacities notes the ports that have reached their rate in a step.
func (l *leader) noteCapacities(step *finding.Step) {
	for id, load := range l.loadsOf(step) {
		c := &l.capacities[id]
		c.sent, c.received = c.sent || load.sent >= c.needed, c.received || load.received >= c.needed
	}
}

// checkCapacities tests, with several QPs, each port that has not reached its rate in the pattern. It blames those
// that stay below their rate when they are retested alone.
func (l *leader) checkCapacities(ctx context.Context) error {
	judged := &l.outcome.Capacity
	judged.Survey = blame.Survey{Endpoints: l.outcome.Endpoints, Attainable: l.attainable}
	if !slices.ContainsFunc(l.outcome.Ports, func(p result.Host) bool { return p.Bond != nil }) { // see labelsOf
		judged.Paths = l.paths
		judged.Unshared = new([]blame.Sample)
	}
	healthy := l.unblamed()
	judged.Samples = l.slowPaths(healthy)
	latest := map[pattern.Flow]int{} // each flow's index in the samples
	for round := range capacityRounds {
		t := task{
			phase: finding.Capacity, round: round + 1, rounds: capacityRounds,
			kind: protocol.Fill, length: capacityLength,
		}
		for _, flows := range l.capacityRound(healthy, latest, round) {
			turns := [][]pattern.Flow{flows}
			if round > 0 { // the ports of a host may share a PCIe switch, or a CPU that is too slow
				turns = l.inTurns(flows, oneAtATime)
			}
			step, err := l.stepInTurns(ctx, t, turns)
			if err != nil {
				return err
			}
			for i := range step.Flows {
				sample := sampleOf(&step.Flows[i], t.phase)
				if _, again := latest[sample.Flow]; !again {
					latest[sample.Flow], judged.Samples = len(judged.Samples), append(judged.Samples, sample)
				}
				judged.Samples[latest[sample.Flow]] = sample
			}
			if err := l.observer.Stepped(step); err != nil {
				return err
			}
		}
	}
	judged.Samples = slices.DeleteFunc(judged.Samples, func(s blame.Sample) bool {
		_, tried := latest[s.Flow]
		settled := l.capacities[s.From].sent && l.capacities[s.To].received
		return tried && settled && judged.FaultOf(s, 0) == blame.Slow
	})
	retest := task{phase: finding.CapacityRetest, kind: protocol.Fill, length: capacityLength}
	return l.judge(ctx, judged, retest, l.retestLongerIfDead(ctx, retest))
}

// unblamed reports for each endpoint whether it is present, and is not part of a culprit so far.
func (l *leader) unblamed() []bool { return l.outside(l.outcome.Culprits()) }

// usable is like unblamed, but includes the ends of bad paths, which may well be healthy on others.
func (l *leader) usable() []bool {
	isPath := func(c blame.Culprit) bool { return c.Scope == blame.Link }
	return l.outside(slices.DeleteFunc(l.outcome.Culprits(), isPath))
}

func (l *leader) outside(culprits []blame.Culprit) []bool {
	o, healthy := &l.outcome, make([]bool, len(l.agentPorts))
	for id, s := range l.agentPorts {
		healthy[id] = !s.lost
	}
	for _, c := range culprits {
		for _, id := range c.Endpoints {
			healthy[id] = false
		}
		for id, e := range o.Endpoints {
			if c.Scope == blame.Rail && e.Rail == o.Endpoints[c.Endpoints[0]].Rail {
				healthy[id] = false
			}
		}
	}
	return healthy
}

// slowPaths returns the slowest flows of pairs that stayed below the attainable standard between two good ports.
// They are those that the survey did not retest, because they were not far enough below the other flows.
func (l *leader) slowPaths(healthy []bool) (slow []blame.Sample) {
	survey, capacity := &l.outcome.Survey, &l.outcome.Capacity
	if l.Pattern != pattern.Pairs {
		return nil
	}
	good := func(id pattern.ID) bool {
		return healthy[id] && l.capacities[id].needed > 0 && l.capacities[id].shown()
	}
	keepSlowest := func() {
		slices.SortFunc(slow, func(a, b blame.Sample) int { return cmp.Compare(a.Figure, b.Figure) })
		slow = slow[:min(len(slow), blame.MaxRetested)]
	}
	for _, s := range survey.Samples {
		if capacity.FaultOf(s, 0) != blame.Slow || !good(s.From) || !good(s.To) {
			continue
		}
		if survey.FaultOf(s, survey.UsualOfRail[survey.Endpoints[s.From].Rail]) == blame.Healthy {
			slow = append(slow, s)
		}
		if len(slow) == 64*blame.MaxRetested {
			keepSlowest()
		}
	}
	keepSlowest()
	return slow
}

// capacityRound finds a partner for each port that has yet to reach its rate, and returns a step for each
// direction.
func (l *leader) capacityRound(healthy []bool, tried map[pattern.Flow]int, round int) [][]pattern.Flow {
	steps, busy := make([][]pattern.Flow, 2), make([]bool, len(l.agentPorts))
	for _, rail := range byRail(l.outcome.Endpoints) {
		for i := range rail {
			// Each round starts at another port. Otherwise the same one of an odd number would always be left over.
			id := rail[(i+len(rail)-round%len(rail))%len(rail)]
			if busy[id] || !healthy[id] || l.capacities[id].shown() {
				continue
			}
			partner, best := id, 0
			for _, other := range rail {
				if other == id || busy[other] || !healthy[other] {
					continue
				}
				if score := l.partnerScore(pattern.Flow{From: id, To: other}, tried, round); score > best {
					partner, best = other, score
				}
			}
			if partner == id {
				continue
			}
			busy[id], busy[partner] = true, true
			for way, flow := range []pattern.Flow{{From: id, To: partner}, {From: partner, To: id}} {
				if !l.capacities[flow.From].sent || !l.capacities[flow.To].received {
					steps[way] = append(steps[way], flow)
				}
			}
		}
	}
	return slices.DeleteFunc(steps, func(flows []pattern.Flow) bool { return len(flows) == 0 })
}

// partnerScore rates flow.To as a partner for flow.From, from 0 (of no use) to 4. The best is a partner that has
// not been tried with this port, and that is on its leaf or else has reached its own rate.
func (l *leader) partnerScore(flow pattern.Flow, tried map[pattern.Flow]int, round int) int {
	_, sentTo := tried[flow]
	_, receivedFrom := tried[flow.Reversed()]
	switch met := sentTo || receivedFrom; {
	case blame.LeastShare*float64(l.attainable[flow.To]) < l.capacities[flow.From].needed:
		return 0
	case met && round > 1: // the second round has tried this pair while their hosts' other ports were idle
		return 0
	case met:
		return 1
	case l.outcome.Map != nil && l.outcome.Map.SameLeaf(flow):
		return 4
	case !l.capacities[flow.To].shown():
		return 2
	default:
		return 3
	}
}
