package locate

import (
	"cmp"
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// This file is for maps on which one cable may stand for several parallel ones. Healthy flows then do not clear it.

const (
	// leastOverABundle flows miss a bad one of two parallel cables once in 256 runs.
	leastOverABundle = 8

	// mostAmongParallel is how many flows a search for a bad bundle may try. Each search in vain lowers it.
	mostAmongParallel = 2 * topology.FlowsOfABundle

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

// A bundleSearch is a suspect of amongParallel.
type bundleSearch struct {
	part
	flows []pattern.Flow // those to try
	tried int
	bad   []pattern.Flow // those that were bad twice
}

// amongParallel looks for a cable of the bad flow that is all that several other bad flows have in common, and their
// likeliest cause. Each experiment goes to the cable with the highest share of bad flows so far.
func (in *investigation) amongParallel(earlier []Trial) (Finding, error) {
	counts := &tally{Fabric: in.Fabric, isBad: map[pattern.Flow]bool{}}
	for _, t := range earlier {
		if t.Result != Unclear && !in.Explains(t.Flow) {
			counts.add(t.Flow, t.Result >= Bad)
		}
	}
	cables := slices.DeleteFunc(slices.Clone(in.candidates), func(p part) bool { return p.kind != cable })
	var open []*bundleSearch
	for _, c := range cables {
		flows := in.flowsOnlyOver(c, cables, earlier)
		if len(flows) > 0 && in.onlyShared(c, flows, flows) != nil { // which is not so between only two leaves
			open = append(open, &bundleSearch{part: c, flows: flows})
		}
	}
	for range mostAmongParallel / (1 + in.failures) {
		open = slices.DeleteFunc(open, func(s *bundleSearch) bool {
			return s.tried == len(s.flows) || len(s.bad) == mostBadOverABundle
		})
		if len(open) == 0 {
			break
		}
		s := slices.MaxFunc(open, func(a, b *bundleSearch) int {
			return cmp.Compare(counts.badShare(a.part), counts.badShare(b.part))
		})
		flow := s.flows[s.tried]
		s.tried++
		twice, err := in.badTwice(flow)
		if err != nil {
			return Finding{}, err
		}
		if twice || in.own[len(in.own)-1].Result == Good {
			counts.add(flow, twice)
		}
		if twice {
			s.bad = append(s.bad, flow)
		}
		if found, enough := in.evidenceAgainst(s, counts); enough {
			return found, nil
		}
	}
	return Finding{}, nil
}

func (in *investigation) evidenceAgainst(s *bundleSearch, counts *tally) (_ Finding, enough bool) {
	bad := slices.DeleteFunc(slices.Clone(s.bad), func(flow pattern.Flow) bool {
		return counts.hasLikelierCause(flow, s.part)
	})
	if len(bad) < confirmations-1 || *counts.bad.at(s.part) == *counts.flows.at(s.part) { // its twins must be good
		return Finding{}, false
	}
	named := in.onlyShared(s.part, bad, s.flows)
	return Finding{Cables: named, Parallel: true, Crossing: bad}, named != nil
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
