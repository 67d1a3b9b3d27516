package blame

import (
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

// This file tries an endpoint on other paths. A bad cable between switches can spoil most of a healthy port's flows,
// so a port is blamed only if it is bad on every path, that within its own leaf included.

// A side is the sending or the receiving side of an endpoint.
type side struct {
	id      pattern.ID
	sending bool
}

func (s side) flow(partner pattern.ID, path int) pattern.Flow {
	flow := pattern.Flow{From: s.id, To: partner, Path: uint8(path), AckPath: uint8(path)}
	if !s.sending {
		return flow.Reversed()
	}
	return flow
}

// healthyFlows returns the first few flows of a side that were healthy in the survey.
func (a *analysis) healthyFlows(s side) (flows []pattern.Flow) {
	const few = 2
	for _, i := range a.flowsOf[s.id] {
		if sample := a.Samples[i]; (sample.From == s.id) == s.sending && a.fault(sample) == Healthy {
			flows = append(flows, sample.Flow)
			if len(flows) == few {
				break
			}
		}
	}
	return flows
}

// partners returns the other endpoints of a rail that still take part, from the nearest in the list to the farthest.
// Hosts that are near in the list tend to share a leaf.
func (a *analysis) partners(id pattern.ID) (partners []pattern.ID) {
	for distance := 1; distance < len(a.Endpoints); distance++ {
		for _, other := range []int{int(id) + distance, int(id) - distance} {
			if other >= 0 && other < len(a.Endpoints) && a.Endpoints[other].Rail == a.Endpoints[id].Rail &&
				(len(a.flowsOf[other]) > 0 || a.Usable != nil && a.Usable[other]) {
				partners = append(partners, pattern.ID(other))
			}
		}
	}
	return partners
}

// detours returns up to most flows that are likely to be healthy if a side is.
func (a *analysis) detours(s side, most int) []pattern.Flow {
	const ofItsLeaf, nearest = 2, 4
	flows, partners := a.healthyFlows(s), a.partners(s.id)
	add := func(flow pattern.Flow) {
		if len(flows) < most && !slices.Contains(flows, flow) && !a.CrossesBlamedPart(flow) {
			flows = append(flows, flow)
		}
	}
	sameLeaf := slices.DeleteFunc(slices.Clone(partners), func(other pattern.ID) bool {
		return a.Fabric == nil || !a.Fabric.Map().SameLeaf(s.flow(other, 0))
	})
	for _, other := range sameLeaf[:min(len(sameLeaf), ofItsLeaf)] {
		add(s.flow(other, 0))
	}
	if len(sameLeaf) >= ofItsLeaf {
		return flows
	}
	surveyed := map[pattern.Flow]bool{}
	for _, i := range a.flowsOf[s.id] {
		surveyed[a.Samples[i].Flow] = true
	}
	partners = partners[:min(len(partners), nearest)]
	for path := 0; path == 0 || a.Labels.Chosen(s.id) && path <= 2*most; path++ {
		for _, other := range partners {
			if flow := s.flow(other, path); !surveyed[flow] {
				add(flow)
			}
		}
	}
	return flows
}

// healthyOnSomePath reports whether a side has a flow that is healthy alone.
func (a *analysis) healthyOnSomePath(s side, fault Fault, usual float32) (bool, error) {
	// One dead cable of two spoils three paths of four, counting the acknowledgements. A dead flow takes seconds to
	// show, and a live one is not slowed to nothing by others, so those detours run together.
	const oneByOne, together = 8, 24
	if fault == Dead && a.Together != nil {
		samples, err := a.Together(a.detours(s, together))
		return slices.ContainsFunc(samples, func(s Sample) bool { return !s.Dead }), err
	}
	for _, flow := range a.detours(s, oneByOne) {
		// A port that loses few packets may get one flow through without loss, so it takes two.
		healthy := true
		for run := 0; run < 2 && healthy; run++ {
			sample, err := a.retest(flow)
			if err != nil {
				return false, err
			}
			healthy = a.FaultOf(sample, usual) == Healthy
		}
		if healthy {
			return true, nil
		}
	}
	return false, nil
}

// checkOtherPaths makes a link of an endpoint or a rail that is healthy on some other path. Of a link, it finds out
// whether both ends are, since the fault then lies between the switches.
func (a *analysis) checkOtherPaths(c *Culprit) error {
	bad := c.Alone[0]
	sides := []side{{bad.From, true}, {bad.To, false}}
	if c.Scope == Endpoint && c.Endpoints[0] == bad.To {
		slices.Reverse(sides)
	}
	for _, s := range sides {
		healthy, known := a.healthyElsewhere[s]
		if !known && c.Scope == Link && len(a.healthyFlows(s)) > 0 {
			healthy = true
		} else if !known {
			var err error
			if healthy, err = a.healthyOnSomePath(s, c.Fault, c.Usual); err != nil {
				return err
			}
			a.healthyElsewhere[s] = healthy
		}
		if !healthy {
			return nil
		}
		if c.Scope != Link {
			c.Scope, c.Endpoints, c.Direction = Link, []pattern.ID{bad.From, bad.To}, Sending
		}
	}
	c.BetweenSwitches = true
	return nil
}
