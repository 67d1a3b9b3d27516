// Package locate finds, by experiment, the cable or switch that makes a flow bad. It also plans flows that load
// every cable. It is pure: its caller runs the flows and judges them.
//
// A flow depends on parts: the sending side of one port, the receiving side of another, and the cables and switches
// between them. It depends on those of the way back too, which its acknowledgements take. A healthy flow clears only
// the parts that its payload crossed, since a cable that is slow or has a small MTU still carries acknowledgements.
package locate

import (
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// A part is a side of a port, a cable or a switch. Of two parts that explain as much, the lower kind is preferred.
type part struct {
	kind kind
	id   int32
}

type kind uint8

const (
	sender kind = iota
	receiver
	cable
	aSwitch
	kinds
)

func (p part) isPort() bool { return p.kind <= receiver }

// A table has a value for each part. It grows, since later traces may add cables.
type table[T any] [kinds][]T

func (t *table[T]) at(p part) *T {
	if missing := int(p.id) + 1 - len(t[p.kind]); missing > 0 {
		t[p.kind] = append(t[p.kind], make([]T, missing)...)
	}
	return &t[p.kind][p.id]
}

// State is what is known of a part.
type State uint8

// The states.
const (
	Untried State = iota
	Tried         // a flow has been sent over it, but was not healthy
	Healthy       // it has carried a healthy flow that had its path to itself
	Blamed
)

// Fabric is a topology, flows that cross each of its parts, and what is known of the parts.
type Fabric struct {
	topology.Topology
	endpoints []pattern.Endpoint

	crossing table[[]pattern.Flow]
	bundles  table[[]pattern.Flow]     // many more of them, for the cables that may stand for several
	unrouted []pattern.Flow            // flows between leaves whose paths the files do not give
	sent     map[topology.SwitchID]int // how many of those each leaf sends

	keptByLength table[[8]uint16] // how many of a bundle's flows cross so many cables

	paths  int  // of a pair, at most
	traced bool // traces gave the paths, and not files
	states table[State]
	blamed bool // some part is

	hostsOf  map[topology.SwitchID]int // how many hosts each leaf has
	failures int                       // investigations that have located nothing
	cables   []topology.CableID        // scratch
}

// New prepares a topology for experiments. traced has the flows whose paths are known. If it is nil, a path must
// follow from the sender's leaf and the receiver, as it does on InfiniBand.
func New(t topology.Topology, endpoints []pattern.Endpoint, traced []pattern.Flow) *Fabric {
	f := &Fabric{Topology: t, endpoints: endpoints, paths: 1, hostsOf: map[topology.SwitchID]int{}}
	f.traced, f.sent = traced != nil, map[topology.SwitchID]int{}
	type leafHost struct {
		leaf topology.SwitchID
		host string
	}
	seen := map[leafHost]bool{}
	for id, leaf := range t.Map().Leaves {
		if key := (leafHost{leaf, endpoints[id].Host}); !seen[key] {
			seen[key] = true
			f.hostsOf[leaf]++
		}
	}
	f.catalogue(traced)
	return f
}

// payloadParts appends the parts that a flow's payload crosses.
func (f *Fabric) payloadParts(parts []part, flow pattern.Flow) (_ []part, known bool) {
	m := f.Map()
	parts = append(parts, part{sender, int32(flow.From)}, part{receiver, int32(flow.To)})
	if f.cables, known = f.Path(f.cables[:0], flow); !known {
		return parts, false
	}
	// Nothing can tell a leaf with one host from that host's ports.
	addSwitch := func(id topology.SwitchID) {
		if id != topology.NoSwitch && f.hostsOf[id] != 1 {
			parts = append(parts, part{aSwitch, int32(id)})
		}
	}
	addSwitch(m.Leaves[flow.From])
	for _, id := range f.cables {
		parts = append(parts, part{cable, int32(id)})
		addSwitch(m.Cables[id].To)
	}
	return parts, true
}

// allParts appends the known parts of a flow's payload, and then those that only its acknowledgements cross.
func (f *Fabric) allParts(parts []part, flow pattern.Flow) []part {
	start := len(parts)
	parts, _ = f.payloadParts(parts, flow)
	payload := len(parts)
	parts, _ = f.payloadParts(parts, flow.Reversed())
	back := slices.DeleteFunc(parts[payload:], func(p part) bool { return slices.Contains(parts[start:payload], p) })
	return parts[:payload+len(back)]
}

// mostParts is room for the parts of a flow through three tiers, so that they need no allocation.
const mostParts = 24

// Note records that a flow has had its path to itself, and whether it was healthy.
func (f *Fabric) Note(flow pattern.Flow, healthy bool) {
	state := Tried
	if healthy {
		state = Healthy
	}
	parts, _ := f.payloadParts(make([]part, 0, mostParts), flow)
	for _, p := range parts {
		*f.states.at(p) = max(*f.states.at(p), state)
	}
}

// Exclude keeps an endpoint that is bad or lost out of all further flows.
func (f *Fabric) Exclude(id pattern.ID) { f.blame(part{sender, int32(id)}, part{receiver, int32(id)}) }

func (f *Fabric) blame(parts ...part) {
	for _, p := range parts {
		*f.states.at(p), f.blamed = Blamed, true
	}
}

// Explains reports whether a flow is known to depend on a cable or a switch that is blamed.
func (f *Fabric) Explains(flow pattern.Flow) bool {
	return f.blamed && slices.ContainsFunc(f.allParts(make([]part, 0, mostParts), flow), func(p part) bool {
		return !p.isPort() && *f.states.at(p) == Blamed
	})
}

// Vouches reports whether all the known parts of a flow's payload are healthy. If the flow was slow nonetheless, it
// shared them with others. Files list cables that no flow can be aimed at, and an unknown path may cross any of those.
func (f *Fabric) Vouches(flow pattern.Flow) bool {
	parts, known := f.payloadParts(make([]part, 0, mostParts), flow)
	for id := 0; !known && !f.traced && id < len(f.Map().Cables); id++ {
		if f.StateOf(topology.CableID(id)) == Untried {
			return false
		}
	}
	return !slices.ContainsFunc(parts, func(p part) bool { return *f.states.at(p) != Healthy })
}

// CablesOfEveryFlow returns the cables that all flows from a port cross, or all flows to it, and that are not known
// to be healthy. There are none if the port has a partner on its leaf. If no path of the port is known, they are all
// the cables of its leaf, since the switches may give its flows any one of those, or spread them over all.
func (f *Fabric) CablesOfEveryFlow(id pattern.ID, receiving bool) (shared []topology.CableID) {
	flows := f.FlowsOfPort(id, receiving)
	if len(flows) == 0 && !f.traced {
		return f.cablesOfLeaf(f.Map().Leaves[id], receiving)
	}
	for i, flow := range flows {
		path, _ := f.Path(nil, flow)
		if i == 0 {
			shared = path
		}
		shared = slices.DeleteFunc(slices.Clone(shared), func(c topology.CableID) bool {
			return !slices.Contains(path, c) || f.StateOf(c) == Healthy
		})
	}
	return shared
}

func (f *Fabric) cablesOfLeaf(leaf topology.SwitchID, into bool) (cables []topology.CableID) {
	for id, c := range f.Map().Cables {
		if into && c.To == leaf || !into && c.From == leaf {
			cables = append(cables, topology.CableID(id))
		}
	}
	return cables
}

// StateOf returns what is known of a cable. The cables of a blamed switch are blamed with it.
func (f *Fabric) StateOf(id topology.CableID) State {
	c := f.Map().Cables[id]
	if *f.states.at(part{aSwitch, int32(c.From)}) == Blamed || *f.states.at(part{aSwitch, int32(c.To)}) == Blamed {
		return Blamed
	}
	return *f.states.at(part{cable, int32(id)})
}

// Length returns how many cables between switches a flow crosses, or 0 if that is not known.
func (f *Fabric) Length(flow pattern.Flow) int {
	f.cables, _ = f.Path(f.cables[:0], flow)
	return len(f.cables)
}

// IsUnrouted reports whether the files give the leaves of a flow, but not its path between them.
func (f *Fabric) IsUnrouted(flow pattern.Flow) bool {
	from, to := f.Map().Leaves[flow.From], f.Map().Leaves[flow.To]
	return f.LacksRoutes() && from != to && from != topology.NoSwitch && to != topology.NoSwitch && f.Length(flow) == 0
}
