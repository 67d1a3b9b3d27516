package blame

import (
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// Paths is what is known of the paths between the endpoints. The zero value knows nothing.
type Paths struct {
	Labels pattern.Labels
	Fabric *locate.Fabric // nil if no switch is known
	Reads  bool           // the server sends the payload

	// RoutedByLID is set on InfiniBand, where one cable carries all that comes to a port from other leaves.
	RoutedByLID bool

	// Unshared has the samples of the survey's kind of flow that had their paths to themselves. Blame adds its
	// retests.
	Unshared *[]Sample

	// OverCables has the usual figure of an unshared flow, by the number of cables that it crosses and by its rail.
	// A flow that reaches it is not slow, since cables may be slower than ports by design.
	OverCables map[int]map[int]float32

	// AllCablesTried is set once each cable that a flow can reach is known to be healthy, or is blamed.
	AllCablesTried bool
}

// leastLikeCables is how many cables it takes to show that their figure is by design. Fewer may all be bad.
const leastLikeCables = 8

// UsualOverCables works out Paths.OverCables from the samples.
func (s *Survey) UsualOverCables() map[int]map[int]float32 {
	samples, cables := map[int][]Sample{}, map[int]map[topology.CableID]bool{}
	unroutedLeaves := map[topology.SwitchID]bool{}
	for _, sample := range s.Samples {
		path, _ := s.Fabric.Path(nil, sample.Flow)
		length := s.lengthOf(sample.Flow)
		if cables[length] == nil {
			cables[length] = map[topology.CableID]bool{}
		}
		for _, id := range path {
			cables[length][id] = true
		}
		if length == unrouted {
			unroutedLeaves[s.Fabric.Map().Leaves[sample.From]] = true
		}
		samples[length] = append(samples[length], sample)
	}
	usual := map[int]map[int]float32{}
	for length, like := range samples {
		if s.Fabric.HidesCables() && !s.Latency { // so most flows may have shared one
			like = s.fastestOfEachLeaf(like)
		}
		// Each of those leaves has at least one cable, which counts in both directions.
		if len(cables[length]) >= leastLikeCables || length == unrouted && 2*len(unroutedLeaves) >= leastLikeCables {
			usual[length] = (&Survey{Endpoints: s.Endpoints, Samples: like, Latency: s.Latency}).Usual()
		}
	}
	return usual
}

// unrouted stands for the length of a path between two leaves that the files do not give.
const unrouted = -1

func (p *Paths) lengthOf(flow pattern.Flow) int {
	if p.Fabric.IsUnrouted(flow) {
		return unrouted
	}
	return p.Fabric.Length(flow)
}

// fastestOfEachLeaf returns the fastest flow that each leaf has sent on each of its rails.
func (s *Survey) fastestOfEachLeaf(samples []Sample) (fastest []Sample) {
	at := map[[2]int]int{}
	for _, sample := range samples {
		railLeaf := [2]int{s.railOf(sample), int(s.Fabric.Map().Leaves[sample.From])}
		if i, seen := at[railLeaf]; !seen {
			at[railLeaf], fastest = len(fastest), append(fastest, sample)
		} else if sample.Figure > fastest[i].Figure {
			fastest[i] = sample
		}
	}
	return fastest
}

func (s *Survey) usualWithinLeaves() map[int]float32 {
	if !s.UsualWithinLeaves || s.Latency || s.Fabric == nil {
		return nil
	}
	within := slices.DeleteFunc(slices.Clone(s.Samples), func(sample Sample) bool {
		return !s.Fabric.Map().SameLeaf(sample.Flow)
	})
	return (&Survey{Endpoints: s.Endpoints, Samples: within}).usualOfEachRail()
}

// UsualAlone returns the figure of an unshared flow over as many cables, or 0 if that is not known.
func (s *Survey) UsualAlone(flow pattern.Flow) float32 {
	if len(s.OverCables) == 0 {
		return 0
	}
	return s.OverCables[s.lengthOf(flow)][s.Endpoints[flow.From].Rail]
}

// CrossesBlamedPart reports whether a cable or a switch that is blamed already accounts for a flow.
func (p *Paths) CrossesBlamedPart(flow pattern.Flow) bool {
	return p.Fabric != nil && p.Fabric.Explains(flow)
}

// HiddenByDeadCable reports whether the traces of a dead link have gaps, and a dead cable among some culprits may lie
// on its way. Such a cable also drops the routers' answers, so it hides the paths of some flows that it kills.
func (p *Paths) HiddenByDeadCable(link Culprit, culprits []Culprit) bool {
	m, flow := p.Fabric.Map(), link.Alone[0].Flow
	_, there := p.Fabric.Path(nil, flow)
	_, back := p.Fabric.Path(nil, flow.Reversed())
	if there && back || link.Fault != Dead || !link.BetweenSwitches {
		return false
	}
	mayCross := func(id topology.SwitchID) bool {
		return m.Switches[id].Tier > 0 || id == m.Leaves[flow.From] || id == m.Leaves[flow.To]
	}
	return slices.ContainsFunc(culprits, func(c Culprit) bool {
		return c.Scope == Cable && c.Fault == Dead && mayCross(m.Cables[c.Cables[0]].From) &&
			mayCross(m.Cables[c.Cables[0]].To)
	})
}

// onlyCongested reports whether each part of a bad flow has been shown to be healthy alone.
func (p *Paths) onlyCongested(sample Sample) bool {
	return p.AllCablesTried && !sample.Dead && p.Fabric.Vouches(sample.Flow)
}

// locate looks for the cable or switch that makes a suspect's flow bad, and adds it to the culprits. If it finds the
// fault at a port instead, it returns that.
func (a *analysis) locate(s suspect) (located bool, port *pattern.ID, err error) {
	if a.Fabric == nil {
		return false, nil, nil
	}
	faultOf := func(sample Sample) Fault { // the suspect's standard applies to its like only
		if a.Endpoints[sample.From].Like != a.Endpoints[s.Alone[0].From].Like {
			return a.fault(sample)
		}
		return a.FaultOf(sample, s.Usual)
	}
	earlier := make([]locate.Trial, len(*a.Unshared))
	for i, sample := range *a.Unshared {
		earlier[i] = locate.Trial{Flow: sample.Flow, Result: a.resultOf(sample, faultOf(sample))}
	}
	measured := map[pattern.Flow]Sample{}
	bad := locate.Trial{Flow: s.Alone[0].Flow, Result: a.resultOf(s.Alone[0], s.Fault)}
	found, err := a.Fabric.Locate(bad, earlier, func(flow pattern.Flow) (locate.Result, error) {
		sample, err := a.retest(flow)
		measured[flow] = sample
		return a.resultOf(sample, faultOf(sample)), err
	})
	if err != nil || found.Cables == nil && found.Switch == nil {
		return false, found.Port, err
	}
	c := Culprit{Scope: Cable, Cables: found.Cables, Parallel: found.Parallel, Direction: Sending, Usual: s.Usual}
	if found.Switch != nil {
		c.Scope, c.Switch, c.Direction = Switch, *found.Switch, BothWays
	}
	var faults []Fault
	for _, flow := range found.Crossing {
		c.Alone, faults = append(c.Alone, measured[flow]), append(faults, faultOf(measured[flow]))
	}
	for _, flow := range found.Avoiding {
		c.Avoiding = append(c.Avoiding, measured[flow])
	}
	slices.Sort(faults)
	c.Fault, c.Bad, c.Of = faults[len(faults)/2], len(faults), len(faults)
	a.Culprits = append(a.Culprits, c)
	return true, nil, nil
}

func (p *Paths) resultOf(sample Sample, f Fault) locate.Result {
	switch {
	case f == Healthy:
		return locate.Good
	case f == Limited:
		return locate.Unclear
	case f == Lossy && sample.LostOnTheWay && !p.Reads:
		return locate.BadPayload
	default:
		return locate.Bad
	}
}

// rivalsOf returns the cables that explain an endpoint's fault as well as the endpoint does. On InfiniBand, one cable
// leads to a port from all other leaves, so only a flow within its leaf avoids that cable.
func (a *analysis) rivalsOf(c Culprit) (rivals []topology.CableID) {
	if a.Fabric != nil && c.Scope == Host {
		return a.rivalsOfHost(c)
	}
	if a.Fabric == nil || c.Scope != Endpoint {
		return nil
	}
	id := c.Endpoints[0]
	for _, receiving := range []bool{true, false} {
		cables := a.Fabric.CablesOfEveryFlow(id, receiving)
		if c.Fault == Slow && !a.Latency { // a slow cable does not hold up the acknowledgements of the other side
			isSlow := func(i int32) bool {
				return (a.Samples[i].To == id) == receiving && a.fault(a.Samples[i]) == Slow
			}
			if len(a.healthyFlows(side{id, !receiving})) > 0 || !slices.ContainsFunc(a.flowsOf[id], isSlow) {
				continue
			}
			if len(cables) == 0 {
				return nil
			}
		}
		rivals = append(rivals, cables...)
	}
	return rivals
}

// rivalsOfHost returns those of all a host's ports, if each has some and one cable may carry the flows of them all.
// The map of a topology.conf has a copy of the host's leaf for each rail.
func (a *analysis) rivalsOfHost(c Culprit) (rivals []topology.CableID) {
	m, port := a.Fabric.Map(), c
	for _, id := range c.Endpoints {
		port.Scope, port.Endpoints = Endpoint, []pattern.ID{id}
		own := a.rivalsOf(port)
		if len(own) == 0 || !m.Bundled && m.Leaves[id] != m.Leaves[c.Endpoints[0]] {
			return nil
		}
		rivals = append(rivals, own...)
	}
	slices.Sort(rivals)
	return slices.Compact(rivals)
}

// mayBeItsLeafsCable reports whether a port's fault could be that of the cable into its leaf, and nothing shows whether
// it had a partner on that leaf. Such a cable does not slow what the port sends.
func (s *Survey) mayBeItsLeafsCable(c Culprit) bool {
	return s.RoutedByLID && s.Fabric == nil && c.Scope == Endpoint && (c.Fault < Slow || c.Direction == Receiving)
}

// MergeCables names a cable once if both its directions have the same fault, in whichever lists they are.
func MergeCables(m *topology.Map, lists []*[]Culprit) {
	reverses := func(a, b topology.CableID) bool { return m.Cables[a] == m.Cables[b].Reversed() }
	var earlier []*Culprit
	for _, list := range lists {
		kept := make([]Culprit, 0, len(*list)) // never grown, so that the pointers into it stay valid
		for _, c := range *list {
			var cables []topology.CableID
			for _, id := range c.Cables {
				if slices.ContainsFunc(cables, func(other topology.CableID) bool { return reverses(id, other) }) {
					c.Direction = BothWays
				} else {
					cables = append(cables, id)
				}
			}
			c.Cables = cables
			back := slices.IndexFunc(earlier, func(other *Culprit) bool {
				return other.Fault == c.Fault && len(cables) == 1 && reverses(cables[0], other.Cables[0])
			})
			if back >= 0 {
				earlier[back].Direction = BothWays
				continue
			}
			kept = append(kept, c)
			if len(cables) == 1 {
				earlier = append(earlier, &kept[len(kept)-1])
			}
		}
		*list = kept
	}
}

// MergeSilentSwitches names a switch that answers no trace in place of the dead cables that lead to it, if those are
// many. It keeps them as its Cables, since nothing else shows which switch it is.
func MergeSilentSwitches(m *topology.Map, culprits []Culprit) (merged []Culprit) {
	silentEnd := func(c Culprit) topology.SwitchID {
		if c.Scope != Cable || c.Fault != Dead || len(c.Cables) != 1 || !m.Switches[m.Cables[c.Cables[0]].To].Silent {
			return topology.NoSwitch
		}
		return m.Cables[c.Cables[0]].To
	}
	cables, at := map[topology.SwitchID]int{}, map[topology.SwitchID]int{}
	for _, c := range culprits {
		cables[silentEnd(c)]++
	}
	for _, c := range culprits {
		end := silentEnd(c)
		switch i, begun := at[end]; {
		case end == topology.NoSwitch || cables[end] < topology.CablesOfADeadSwitch:
			merged = append(merged, c)
		case begun:
			merged[i].Cables = slices.Concat(merged[i].Cables, c.Cables)
			merged[i].absorb(c)
		default:
			c.Scope, c.Switch, c.Direction = Switch, end, BothWays
			at[end], merged = len(merged), append(merged, c)
		}
	}
	return merged
}

// mergeLeaves names a leaf in place of its endpoints, if it has several hosts and they all have the same fault.
func (a *analysis) mergeLeaves(culprits []Culprit) []Culprit {
	if a.Fabric == nil {
		return culprits
	}
	leaves := a.Fabric.Map().Leaves
	return mergeGroups(a.Endpoints, culprits,
		func(id pattern.ID) topology.SwitchID { return leaves[id] },
		func(c *Culprit, leaf topology.SwitchID) bool {
			otherHost := func(id pattern.ID) bool { return a.Endpoints[id].Host != a.Endpoints[c.Endpoints[0]].Host }
			c.Scope, c.Switch = Switch, leaf
			return leaf != topology.NoSwitch && slices.ContainsFunc(c.Endpoints, otherHost)
		})
}
