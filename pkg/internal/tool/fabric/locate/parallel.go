package locate

import (
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// This file is for maps on which one cable may stand for several parallel ones. Healthy flows then do not clear it.

const (
	keptOverABundle = topology.FlowsOfABundle * topology.PathsForAFlow

	// leastOverABundle flows miss a bad one of two parallel cables once in 256 runs.
	leastOverABundle = 8

	// mostBadOverABundle bad flows that still have something else in common end the search of a bundle.
	mostBadOverABundle = 12
)

func (f *Fabric) isBundle(p part) bool { return p.kind == cable && f.Map().Bundled }

// flowsOver returns the flows among which to choose those for a part.
func (f *Fabric) flowsOver(p part) []pattern.Flow {
	if f.isBundle(p) {
		return *f.bundles.at(p)
	}
	return *f.crossing.at(p)
}

// flowsToTry returns how many flows a part should get. Only traces hint at the size of a bundle.
func (f *Fabric) flowsToTry(p part) int {
	switch {
	case !f.isBundle(p):
		return 1
	case !f.traced:
		return topology.FlowsOfABundle
	default:
		return max(leastOverABundle, len(f.flowsOver(p))/topology.PathsForAFlow)
	}
}

// amongParallel looks for a cable of the bad flow that is all that several other bad flows have in common.
func (in *investigation) amongParallel(earlier []Trial) (Finding, error) {
	cables := slices.DeleteFunc(slices.Clone(in.candidates), func(p part) bool { return p.kind != cable })
	slices.SortStableFunc(cables, func(a, b part) int { return *in.votes.at(b) - *in.votes.at(a) })
	untried, bad := make([][]pattern.Flow, len(cables)), make([][]pattern.Flow, len(cables))
	turns := make([]int, len(cables))
	for i, c := range cables {
		untried[i] = in.flowsOnlyOver(c, cables, earlier)
		if len(untried[i]) > 0 && in.onlyShared(c, untried[i], untried[i]) != nil { // not so between only two leaves
			turns[i] = min(len(untried[i]), in.turnsLeft(c, earlier))
		}
	}
	for turn := range 2 * topology.FlowsOfABundle {
		for i, c := range cables {
			if turn >= turns[i] || len(bad[i]) == mostBadOverABundle {
				continue
			}
			flow := untried[i][turn]
			twice, err := in.badTwice(flow)
			if err != nil {
				return Finding{}, err
			}
			if twice {
				bad[i] = append(bad[i], flow)
			}
			good := slices.IndexFunc(in.own, func(t ownTrial) bool { return t.Result == Good })
			if len(bad[i]) < confirmations-1 || good < 0 {
				continue
			}
			if named := in.onlyShared(c, bad[i], untried[i]); named != nil {
				avoiding := []pattern.Flow{in.own[good].Flow}
				return Finding{Cables: named, Parallel: true, Crossing: bad[i], Avoiding: avoiding}, nil
			}
		}
	}
	return Finding{}, nil
}

// turnsLeft returns how many flows to try over a bundle. Each good one that has crossed it counts against that, so
// that a bundle is searched in full only once.
func (in *investigation) turnsLeft(c part, earlier []Trial) int {
	left, parts := keptOverABundle, make([]part, 0, mostParts)
	for _, t := range earlier {
		if parts, _ = in.payloadParts(parts[:0], t.Flow); t.Result == Good && slices.Contains(parts, c) {
			left--
		}
	}
	return max(left, 2*leastOverABundle)
}

// flowsOnlyOver returns flows that cross one of some cables and few of the others, first those that were bad before,
// and last those that were good.
func (in *investigation) flowsOnlyOver(c part, cables []part, earlier []Trial) (flows []pattern.Flow) {
	wasGood := map[pattern.Flow]int{}
	add := func(flow pattern.Flow) {
		same := func(other pattern.Flow) bool { return payloadOf(other) == payloadOf(flow) }
		if !same(in.own[0].Flow) && !slices.ContainsFunc(flows, same) {
			flows = append(flows, flow)
		}
	}
	for _, t := range earlier {
		if t.Result == Good {
			wasGood[payloadOf(t.Flow)] = 1
		}
		if t.Result >= Bad && !in.Explains(t.Flow) {
			if parts, _ := in.payloadParts(nil, t.Flow); slices.Contains(parts, c) {
				add(t.Flow)
			}
		}
	}
	for i, flow := range in.flowsOver(c) {
		// Only every second flow keeps its acknowledgements off those cables. Under two spines, they would
		// otherwise all share the other one.
		flow, _, usable := in.withBestAcks(flow, func(p part) int { return min(slices.Index(cables, p)+1, 1-i%2) })
		if usable {
			add(flow)
		}
	}
	slices.SortStableFunc(flows, func(a, b pattern.Flow) int { return wasGood[payloadOf(a)] - wasGood[payloadOf(b)] })
	return flows
}

// payloadOf drops the path of a flow's acknowledgements.
func payloadOf(flow pattern.Flow) pattern.Flow {
	flow.AckPath = 0
	return flow
}

// badTwice reports whether a flow is evidence against its known parts. It is not if its acknowledgements, which may be
// traced only now, take an unknown path or cross a blamed part.
func (in *investigation) badTwice(flow pattern.Flow) (bool, error) {
	for range 2 {
		result, err := in.run(flow)
		in.add(Trial{flow, result})
		_, acksKnown := in.Path(nil, flow.Reversed())
		if err != nil || result < Bad || result == Bad && (!acksKnown || in.Explains(flow)) {
			return false, err
		}
	}
	return true, nil
}

// onlyShared returns a cable if its bad flows have no other cable and no port in common. It adds the cable's other
// direction if that carries the acknowledgements of all flows over it, as in a tree.
func (in *investigation) onlyShared(c part, bad, all []pattern.Flow) []topology.CableID {
	shared, cables := in.shared(bad), in.Map().Cables
	if len(shared) == 1 {
		return []topology.CableID{topology.CableID(c.id)}
	}
	isBack := func(p part) bool { return p.kind == cable && cables[p.id] == cables[c.id].Reversed() }
	back := slices.IndexFunc(shared, isBack)
	if len(shared) == 2 && back >= 0 && slices.ContainsFunc(in.shared(all), isBack) {
		return []topology.CableID{topology.CableID(c.id), topology.CableID(shared[back].id)}
	}
	return nil
}

// shared returns the cables and ports that some flows all depend on.
func (in *investigation) shared(flows []pattern.Flow) []part {
	shared := in.allParts(nil, flows[0])
	for _, flow := range flows {
		parts := in.allParts(nil, flow)
		shared = slices.DeleteFunc(shared, func(p part) bool { return p.kind == aSwitch || !slices.Contains(parts, p) })
	}
	return shared
}
