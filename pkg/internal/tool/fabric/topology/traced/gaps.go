package traced

import (
	"fmt"
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// A gap is where traces fall silent: after a switch, on the way to some switch of a tier.
type gap struct {
	after topology.SwitchID
	tier  int
}

// gapOf returns the gap at a hop, if the path is dead from there on.
func (f *Fabric) gapOf(t trace, hop int) (gap, bool) {
	if !t.diesAt(hop) || f.switchAt(t, hop) != unknown || f.switchAt(t, hop-1) == unknown {
		return gap{}, false
	}
	return gap{f.switchOf(t, hop-1), tierAt(t, hop)}, true
}

// pathBeyond returns what is known of a path from its gap on: the cable at the gap, and the last one if that follows.
func (f *Fabric) pathBeyond(g gap, t trace, hop int) []topology.CableID {
	next := f.beyond(g)
	if next == topology.NoSwitch && hop == len(t.hops)-2 {
		next = f.onlyWayDown(g, f.m.Leaves[t.To])
	}
	if next == topology.NoSwitch {
		next = f.placeholder(g.tier)
	}
	path := []topology.CableID{f.cableOf(pair{g.after, next}, silent)}
	if last := f.between[pair{next, f.m.Leaves[t.To]}]; hop == len(t.hops)-2 && len(last) == 1 {
		path = append(path, last[0])
	}
	return path
}

// beyond returns the switch that should have answered after a gap. Cables carry both directions, so that is the one
// that has more cables towards the gap than from it. If both directions are dead, it is the one that has a gap
// facing this one. If neither singles out a switch, it returns NoSwitch.
func (f *Fabric) beyond(g gap) topology.SwitchID {
	if found, known := f.filled[g]; known {
		return found
	}
	usual := 1 // the most cables that lead to one switch of the tier
	for id, s := range f.m.Switches {
		if s.Tier == g.tier {
			usual = max(usual, f.answered(f.between[pair{g.after, topology.SwitchID(id)}]))
		}
	}
	var unmatched, facing []topology.SwitchID
	for i, s := range f.m.Switches {
		id := topology.SwitchID(i)
		out, back := f.between[pair{g.after, id}], f.between[pair{id, g.after}]
		switch {
		case s.Tier != g.tier:
		case len(back) > f.answered(out):
			unmatched = append(unmatched, id)
		case f.gaps[gap{id, f.m.Switches[g.after].Tier}] && (f.answered(out) < usual || !f.numbered):
			facing = append(facing, id)
		}
	}
	// Where one of several parallel cables is dead, the others show the neighbour. Where many switches have the same
	// gap, they have lost a neighbour in common, and a gap that faces them is of another fault.
	if usual > 1 || f.gapsLike(g) >= topology.CablesOfADeadSwitch {
		unconnected := func(id topology.SwitchID) bool { return f.between[pair{g.after, id}] == nil }
		facing = slices.DeleteFunc(facing, unconnected)
	}
	if !f.numbered { // any gap may then be that of a parallel cable, and so of another fault
		facing = slices.DeleteFunc(facing, func(id topology.SwitchID) bool { return !f.mayBeCabled(g.after, id) })
	}
	switch {
	case len(unmatched) == 1:
		f.filled[g] = unmatched[0]
	case len(unmatched) == 0 && len(facing) == 1:
		f.filled[g] = facing[0]
	default:
		f.filled[g] = topology.NoSwitch
	}
	return f.filled[g]
}

// mayBeCabled reports whether a cable from a to b fits the map: some switch is cabled both to b and to a neighbour of a
// in b's tier, as all leaves of a pod are to all its spines. It also does if a has no such neighbour.
func (f *Fabric) mayBeCabled(a, b topology.SwitchID) bool {
	hasNeighbour := false
	for _, c := range f.m.Cables {
		if c.From != a || c.ToPort == "" || f.m.Switches[c.To].Tier != f.m.Switches[b].Tier {
			continue
		}
		hasNeighbour = true
		for i, s := range f.m.Switches {
			id := topology.SwitchID(i)
			if s.Tier == f.m.Switches[a].Tier && f.between[pair{id, c.To}] != nil && f.between[pair{id, b}] != nil {
				return true
			}
		}
	}
	return !hasNeighbour
}

// onlyWayDown returns the one switch by which other traces have come down from a gap to a leaf, or NoSwitch. The dead
// cable is then parallel to theirs. If traces from that leaf end below the tier too, it may have a dead switch above it
// instead.
func (f *Fabric) onlyWayDown(g gap, leaf topology.SwitchID) topology.SwitchID {
	found := topology.NoSwitch
	if f.m.Switches[g.after].Tier <= g.tier || f.gaps[gap{leaf, g.tier}] {
		return found
	}
	for i := range f.m.Switches {
		id := topology.SwitchID(i)
		if f.answered(f.between[pair{g.after, id}]) == 0 || f.answered(f.between[pair{id, leaf}]) == 0 {
			continue
		}
		if found != topology.NoSwitch {
			return topology.NoSwitch
		}
		found = id
	}
	return found
}

// gapsLike counts the gaps between the same two tiers, in the same direction.
func (f *Fabric) gapsLike(g gap) (count int) {
	for other := range f.gaps {
		if other.tier == g.tier && f.m.Switches[other.after].Tier == f.m.Switches[g.after].Tier {
			count++
		}
	}
	return count
}

// placeholder returns a switch that stands for those of a tier that are silent.
func (f *Fabric) placeholder(tier int) topology.SwitchID {
	g := gap{topology.NoSwitch, tier}
	if _, made := f.filled[g]; !made {
		f.filled[g] = f.addSwitch(fmt.Sprintf("a switch of tier %d that answers no trace", tier+1), tier)
		f.m.Switches[f.filled[g]].Silent = true
	}
	return f.filled[g]
}

// answered counts the cables whose receiving end has answered a trace.
func (f *Fabric) answered(cables []topology.CableID) (count int) {
	for _, id := range cables {
		if f.m.Cables[id].ToPort != "" {
			count++
		}
	}
	return count
}

// addSilentLeaf gives a leaf to the endpoints that reach no router, and towards which all traces end above the
// leaves. Their leaf is dead. A dead port differs in that its leaf still answers.
func (f *Fabric) addSilentLeaf() {
	above, reached := make([]bool, len(f.endpoints)), make([]bool, len(f.endpoints))
	for _, t := range f.all {
		if f.m.Leaves[t.To] != topology.NoSwitch || len(t.hops) < 2 || t.hops[len(t.hops)-1] == silent {
			continue
		}
		last := f.switches[f.root(f.ownerOf(t.hops[len(t.hops)-1]))]
		if last != topology.NoSwitch && f.m.Switches[last].Tier > 0 {
			above[t.To] = true
		} else if last != topology.NoSwitch || len(t.hops)%2 == 1 { // a path from leaf to leaf has an odd length
			reached[t.To] = true
		}
	}
	leaves := map[int]topology.SwitchID{}
	for id, e := range f.endpoints {
		if !above[id] || reached[id] {
			continue
		}
		if _, made := leaves[e.Rail]; !made {
			leaves[e.Rail] = f.addSwitch(leafName(e), 0)
		}
		f.m.Leaves[id] = leaves[e.Rail]
	}
}

// endsAtDeadCable reports whether a trace falls silent where others have shown a dead cable.
func (f *Fabric) endsAtDeadCable(t trace) bool {
	for hop := 1; hop < len(t.hops); hop++ {
		if !t.diesAt(hop) {
			continue
		}
		g, found := f.gapOf(t, hop)
		last := f.between[pair{f.switchOf(t, hop-1), f.m.Leaves[t.To]}]
		return found && f.gaps[g] || !found && len(last) > f.answered(last)
	}
	return false
}
