package traced

import (
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// Fabric is the topology that some traces show.
type Fabric struct {
	*Traces
	taken    int // how many of the traces it knows
	m        topology.Map
	numbered bool // an address names a cable

	parents  []alias
	switches []topology.SwitchID // of each alias that is a root

	between map[pair][]topology.CableID
	gaps    map[gap]bool
	filled  map[gap]topology.SwitchID

	paths     map[pattern.Flow][]topology.CableID // nil for a trace that shows no path
	crossings []int                               // how many paths cross each cable
}

type pair struct{ from, to topology.SwitchID }

var _ topology.Topology = (*Fabric)(nil)

// Fabric works out the topology anew. The IDs of an earlier one do not apply to it.
func (t *Traces) Fabric() *Fabric {
	f := &Fabric{
		Traces: t, between: map[pair][]topology.CableID{}, gaps: map[gap]bool{}, filled: map[gap]topology.SwitchID{},
		paths: make(map[pattern.Flow][]topology.CableID, len(t.all)), taken: len(t.all),
	}
	whole := t.whole(t.all)
	current := len(whole)
	for _, tr := range t.former {
		whole = append(whole, t.padded(tr))
	}
	each := func(do func(trace)) {
		for _, tr := range whole {
			do(tr)
		}
	}
	each(f.joinLeaves)
	if t.Sprayed() { // a flow then has no one path
		f.addLeaves(whole)
		return f
	}
	f.numbered = f.addressesNameCables(whole)
	f.m.Bundled = !f.numbered
	each(f.joinNeighbours)
	f.joinEndsOfCables()
	f.joinAcrossSilentCables(whole)
	f.addLeaves(whole)
	each(f.addAnsweredCables)
	each(f.addSilentCables)
	f.m.SetTiers()
	for _, tr := range t.all {
		f.paths[tr.Flow] = nil
	}
	for _, tr := range whole[:current] {
		f.addPath(tr)
	}
	for _, tr := range whole[current:] { // further traces would not cross their cables either
		for _, id := range f.pathOf(tr) {
			f.crossings[id] += several
		}
	}
	f.addSilentLeaf()
	f.findSendingPorts()
	return f
}

// Extend takes in the traces that have been added since. It keeps the IDs of the map.
func (f *Fabric) Extend() {
	for _, t := range f.all[f.taken:] {
		f.paths[t.Flow] = nil
	}
	for _, t := range f.whole(f.all[f.taken:]) {
		t.passes = !f.endsAtDeadCable(t)
		if f.m.Leaves[t.From] != topology.NoSwitch && f.m.Leaves[t.To] != topology.NoSwitch && !f.Sprayed() {
			f.joinLeaves(t)
			f.joinNeighbours(t)
			f.addPath(t)
		}
	}
	f.taken = len(f.all)
}

// Map returns the switches and cables.
func (f *Fabric) Map() *topology.Map { return &f.m }

// Path appends the cables of a flow that has been traced. They end with the first that leads to a silent switch.
func (f *Fabric) Path(cables []topology.CableID, flow pattern.Flow) ([]topology.CableID, bool) {
	if f.m.SameLeaf(flow) {
		return cables, true
	}
	flow.AckPath = 0
	path := f.paths[flow]
	return append(cables, path...), path != nil
}

// Tried reports whether a flow has been traced, even if in vain, or needs no trace.
func (f *Fabric) Tried(flow pattern.Flow) bool {
	flow.AckPath = 0
	_, tried := f.paths[flow]
	return tried || f.m.SameLeaf(flow)
}

// Flows returns the flows that have been traced.
func (f *Fabric) Flows() []pattern.Flow {
	flows := make([]pattern.Flow, len(f.all))
	for i, t := range f.all {
		flows[i] = t.Flow
	}
	return flows
}

const several = 3

// Saturated reports whether several paths cross each cable that has answered. A cable that none crosses is then
// unlikely.
func (f *Fabric) Saturated() bool {
	for id, count := range f.crossings {
		if count < several && f.m.Cables[id].ToPort != "" {
			return false
		}
	}
	return true
}

// WantsPathsOverBundles reports whether a cable that may stand for several has too few paths to try them all, and the
// fabric is small enough to trace more. In a large one, the first traces give each parallel cable enough.
func (f *Fabric) WantsPathsOverBundles() bool {
	few := func(count int) bool { return count < topology.PathsOfABundle }
	return f.m.Bundled && len(f.all) < mostTraces && slices.ContainsFunc(f.crossings, few)
}

func leafName(e pattern.Endpoint) string { return "the leaf of " + e.String() }

func (f *Fabric) addLeaves(traces []trace) {
	traced := make([]bool, len(f.endpoints))
	for _, t := range traces {
		traced[t.From], traced[t.To] = true, true
	}
	for id, e := range f.endpoints {
		root := f.root(f.leafOf(pattern.ID(id)))
		if traced[id] && f.switches[root] == topology.NoSwitch {
			f.switches[root] = f.addSwitch(leafName(e), 0)
		}
		f.m.Leaves = append(f.m.Leaves, f.switches[root])
	}
}

func (f *Fabric) addSwitch(name string, tier int) topology.SwitchID {
	f.m.Switches = append(f.m.Switches, topology.Switch{Name: name, Tier: tier})
	return topology.SwitchID(len(f.m.Switches) - 1)
}

// switchOf returns the switch at a hop of a trace, or NoSwitch. It puts a new one on the map.
func (f *Fabric) switchOf(t trace, hop int) topology.SwitchID {
	root := f.switchAt(t, hop)
	switch {
	case root == unknown:
		return topology.NoSwitch
	case f.switches[root] != topology.NoSwitch:
	case t.hops[hop] != silent:
		f.switches[root] = f.addSwitch("the switch of "+f.addresses[t.hops[hop]].String(), tierAt(t, hop))
	default:
		f.switches[root] = f.addSwitch("the switch before "+f.addresses[t.hops[hop+1]].String(), tierAt(t, hop))
	}
	return f.switches[root]
}

func tierAt(t trace, hop int) int { return min(hop, len(t.hops)-1-hop) }

// cableAt returns the cable that leads to a hop, if that is known. A hop that only lost its answer has the one cable
// that there is.
func (f *Fabric) cableAt(t trace, hop int) (_ topology.CableID, known bool) {
	ends := pair{f.switchOf(t, hop-1), f.switchOf(t, hop)}
	if ends.from == topology.NoSwitch || ends.to == topology.NoSwitch || ends.from == ends.to {
		return 0, false
	}
	there, back := f.between[ends], f.between[pair{ends.to, ends.from}]
	switch {
	case t.hops[hop] != silent, t.dead && t.diesAt(hop):
	case len(there) == 1 && len(back) <= 1:
		return there[0], true
	case len(there) > 0 && !t.diesAt(hop):
		return 0, false
	}
	return f.cableOf(ends, t.hops[hop]), true
}

// cableOf returns the cable between two switches whose receiving end answered from an address. For a silent hop it
// returns one that stands for those that have not answered.
func (f *Fabric) cableOf(ends pair, answer address) topology.CableID {
	known, port := f.between[ends], ""
	if answer != silent {
		port = f.addresses[answer].String()
	}
	for _, id := range known {
		if f.m.Cables[id].ToPort == port {
			return id
		}
	}
	id := topology.CableID(len(f.m.Cables))
	f.m.Cables = append(f.m.Cables, topology.Cable{From: ends.from, To: ends.to, ToPort: port})
	f.between[ends], f.crossings = append(known, id), append(f.crossings, 0)
	return id
}

func (f *Fabric) addAnsweredCables(t trace) {
	for hop := 1; hop < len(t.hops); hop++ {
		if t.hops[hop] == silent {
			continue
		}
		f.switchOf(t, hop) // so that it is named by an address of its own
		if hop == 1 || t.hops[hop-1] != silent {
			f.cableAt(t, hop)
		}
	}
}

func (f *Fabric) addSilentCables(t trace) {
	for hop := 1; hop < len(t.hops); hop++ {
		if g, found := f.gapOf(t, hop); found {
			f.gaps[g] = true
		} else if t.hops[hop] == silent || t.hops[hop-1] == silent {
			f.cableAt(t, hop)
		}
	}
}

func (f *Fabric) addPath(t trace) {
	if path := f.pathOf(t); path != nil {
		f.paths[t.Flow] = path
		for _, id := range path {
			f.crossings[id]++
		}
	}
}

// pathOf returns nil if a cable of the trace is not known.
func (f *Fabric) pathOf(t trace) []topology.CableID {
	path := make([]topology.CableID, 0, len(t.hops)-1)
	for hop := 1; hop < len(t.hops); hop++ {
		if g, found := f.gapOf(t, hop); found {
			path = append(path, f.pathBeyond(g, t, hop)...)
			break
		}
		id, known := f.cableAt(t, hop)
		if !known {
			return nil
		}
		path = append(path, id)
	}
	return path
}

// findSendingPorts gives a cable the address of its sending end, which is the receiving end of the way back. Among
// parallel cables, nothing tells which way back is which.
func (f *Fabric) findSendingPorts() {
	for ends, cables := range f.between {
		if back := f.between[pair{ends.to, ends.from}]; len(cables) == 1 && len(back) == 1 {
			f.m.Cables[cables[0]].FromPort = f.m.Cables[back[0]].ToPort
		}
	}
}
