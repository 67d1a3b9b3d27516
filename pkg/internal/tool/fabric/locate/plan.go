package locate

import (
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// Plan returns steps that load each cable and each side of each port that is neither healthy nor blamed yet. No two
// flows of a step share a cable or a port, so none slows another down. It leaves out the parts that no flow can
// reach without a blamed one.
func (f *Fabric) Plan() (steps []pattern.Step) {
	wanted, planned := new(table[int]), map[pattern.Flow]bool{}
	var open []part
	for _, k := range []kind{cable, receiver, sender} {
		for id, flows := range f.crossing[k] {
			if p := (part{k, int32(id)}); len(flows) > 0 && *f.states.at(p) < Healthy {
				*wanted.at(p), open = f.flowsToTry(p), append(open, p)
			}
		}
	}
	for {
		step := f.planStep(open, wanted, planned)
		if len(step) == 0 {
			return steps
		}
		steps = append(steps, step)
		open = slices.DeleteFunc(open, func(p part) bool { return *wanted.at(p) == 0 })
	}
}

// PlanUnrouted returns steps that try the cables between leaves where the files give no paths. They can show that
// some cable is bad, but not which ones they have crossed.
func (f *Fabric) PlanUnrouted() []pattern.Step {
	flows := slices.DeleteFunc(slices.Clone(f.unrouted), func(flow pattern.Flow) bool {
		_, _, usable := f.withBestAcks(flow, func(part) int { return 0 })
		return !usable
	})
	return f.Apart(flows, len(flows))
}

// PlanWithinLeaves returns a step with a flow within each leaf that has none in some steps. Those flows show what the
// ports can do, which the many flows over a bundle or on unknown paths do not.
func (f *Fabric) PlanWithinLeaves(steps []pattern.Step) []pattern.Step {
	within := make([]bool, len(f.endpoints))
	for _, flow := range slices.Concat(steps...) {
		within[flow.From] = within[flow.From] || f.Map().SameLeaf(flow)
	}
	isBlamed := func(id pattern.ID) bool { return *f.states.at(part{sender, int32(id)}) == Blamed }
	var flows []pattern.Flow
	for _, ports := range slices.Concat(f.leavesOfRails()...) {
		ports = slices.DeleteFunc(ports, isBlamed)
		if len(ports) > 1 && !slices.ContainsFunc(ports, func(id pattern.ID) bool { return within[id] }) {
			flows = append(flows, pattern.Between(ports[0], ports[1]))
		}
	}
	return f.Apart(flows, 1)
}

// HidesCables reports whether flows that share no cable on the map may share one in the fabric.
func (f *Fabric) HidesCables() bool { return !f.traced && (f.Map().Bundled || f.LacksRoutes()) }

// LacksRoutes reports whether the files leave the path of some flow open.
func (f *Fabric) LacksRoutes() bool { return len(f.unrouted) > 0 }

// Apart deals flows to at most so many steps, in which no two share a cable or a port. It leaves out those that do
// not fit. Of the flows whose paths are not known, a leaf sends one at a time, and receives one.
func (f *Fabric) Apart(flows []pattern.Flow, most int) (steps []pattern.Step) {
	for len(flows) > 0 && len(steps) < most {
		var busy table[bool]
		var step, later pattern.Step
		sends, receives := map[topology.SwitchID]bool{}, map[topology.SwitchID]bool{}
		for _, flow := range flows {
			parts, known := f.payloadParts(make([]part, 0, mostParts), flow)
			from, to := f.Map().Leaves[flow.From], f.Map().Leaves[flow.To]
			isBusy := func(p part) bool { return *busy.at(p) }
			if slices.ContainsFunc(parts, isBusy) || !known && (sends[from] || receives[to]) {
				later = append(later, flow)
				continue
			}
			step = append(step, flow)
			occupy(&busy, flow, parts)
			if !known {
				sends[from], receives[to] = true, true
			}
		}
		steps, flows = append(steps, step), later
	}
	return steps
}

// occupy marks what no other flow of a step may use.
func occupy(busy *table[bool], flow pattern.Flow, parts []part) {
	for _, p := range parts {
		*busy.at(p) = p.kind != aSwitch
	}
	// A port's counters cannot tell two flows apart, so its other side stays idle.
	*busy.at(part{receiver, int32(flow.From)}), *busy.at(part{sender, int32(flow.To)}) = true, true
}

// planStep takes the open parts in turn, and gives each the free flow that loads the most parts that want one.
func (f *Fabric) planStep(open []part, wanted *table[int], planned map[pattern.Flow]bool) (step pattern.Step) {
	var busy table[bool]
	parts := make([]part, 0, mostParts)
	for _, p := range open {
		if *wanted.at(p) == 0 || *busy.at(p) {
			continue
		}
		best, most := pattern.Flow{}, 0
		for _, flow := range f.flowsOver(p) {
			if *busy.at(part{sender, int32(flow.From)}) || *busy.at(part{sender, int32(flow.To)}) || planned[flow] {
				continue
			}
			parts, _ = f.payloadParts(parts[:0], flow)
			if gain := gainOf(parts, wanted, &busy); gain > most {
				if flow, _, usable := f.withBestAcks(flow, func(part) int { return 0 }); usable {
					best, most = flow, gain
				}
			}
		}
		if most == 0 {
			continue
		}
		step = append(step, best)
		planned[payloadOf(best)] = true
		parts, _ = f.payloadParts(parts[:0], best)
		for _, p := range parts {
			*wanted.at(p) = max(*wanted.at(p)-1, 0)
		}
		occupy(&busy, best, parts)
	}
	return step
}

// gainOf rates a flow by the wanted parts that it loads, and a little lower for each cable that it takes in vain. It
// returns 0 if a part is busy.
func gainOf(parts []part, wanted *table[int], busy *table[bool]) (gain int) {
	for _, p := range parts {
		switch {
		case *busy.at(p):
			return 0
		case *wanted.at(p) > 0:
			gain += mostParts
		case p.kind == cable:
			gain--
		}
	}
	return gain
}
