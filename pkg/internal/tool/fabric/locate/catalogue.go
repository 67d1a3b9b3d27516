package locate

import (
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// This file keeps, for each part, some flows that cross it. Plans and experiments choose among those.

// keptFlows is how many flows are kept for a part of each kind.
var keptFlows = [kinds]int{sender: 24, receiver: 24, cable: 24, aSwitch: 64}

// neighbours is how many partners on its own leaf each port gets.
const neighbours = 3

func (f *Fabric) catalogue(traced []pattern.Flow) {
	rails := f.leavesOfRails()
	for _, leaves := range rails {
		for _, ports := range leaves {
			for distance := 1; distance <= min(neighbours, len(ports)-1); distance++ {
				for i, id := range ports {
					f.keep(pattern.Between(id, ports[(i+distance)%len(ports)]))
				}
			}
		}
	}
	for _, flow := range traced {
		f.paths = max(f.paths, int(flow.Path)+1)
		if !f.Map().SameLeaf(flow) {
			f.keep(flow)
		}
	}
	for i := 0; i < len(rails) && traced == nil; i++ {
		f.catalogueBetweenLeaves(rails[i], 0)
	}
}

// UseLabels says that flow labels choose among the paths that the files do not tell apart. A small fabric has too few
// pairs to try those, so its pairs get further labels.
func (f *Fabric) UseLabels() {
	for _, leaves := range f.leavesOfRails() {
		paths := 2
		if len(leaves) > 1 {
			paths = max(paths, (topology.FlowsOfABundle+len(leaves)-2)/(len(leaves)-1))
		}
		for path := 1; path < paths; path++ {
			f.catalogueBetweenLeaves(leaves, uint8(path))
		}
		f.paths = max(f.paths, paths)
	}
}

// catalogueBetweenLeaves tries a flow from each leaf to each port, which is every path that there is. The leaves and
// their senders take turns, so that the flows that are kept for a part have little else in common.
func (f *Fabric) catalogueBetweenLeaves(leaves [][]pattern.ID, path uint8) {
	for turn := 1; turn < len(leaves); turn++ {
		for at, ports := range leaves {
			for i, to := range ports {
				senders := leaves[(at+1+(turn+i)%(len(leaves)-1))%len(leaves)]
				flow := pattern.Flow{From: senders[(turn+i+at+int(path))%len(senders)], To: to, Path: path}
				if known := f.keep(flow); !known {
					f.keepUnrouted(flow, turn == 1 && path == 0)
				}
			}
		}
	}
}

// leavesOfRails groups the ports by their rail, and then by their leaf.
func (f *Fabric) leavesOfRails() (rails [][][]pattern.ID) {
	type railLeaf struct {
		rail int
		leaf topology.SwitchID
	}
	railAt, leafAt := map[int]int{}, map[railLeaf]int{}
	for id, leaf := range f.Map().Leaves {
		key := railLeaf{f.endpoints[id].Rail, leaf}
		if leaf == topology.NoSwitch {
			continue
		}
		if _, seen := railAt[key.rail]; !seen {
			railAt[key.rail], rails = len(rails), append(rails, nil)
		}
		leaves := &rails[railAt[key.rail]]
		if _, seen := leafAt[key]; !seen {
			leafAt[key], *leaves = len(*leaves), append(*leaves, nil)
		}
		(*leaves)[leafAt[key]] = append((*leaves)[leafAt[key]], pattern.ID(id))
	}
	return rails
}

// keep adds a flow to the parts that have room for it, if its path is known.
func (f *Fabric) keep(flow pattern.Flow) (known bool) {
	parts, known := f.payloadParts(make([]part, 0, mostParts), flow)
	if !known {
		return false
	}
	for _, p := range parts {
		if flows := f.crossing.at(p); len(*flows) < keptFlows[p.kind] {
			*flows = append(*flows, flow)
		}
		if f.isBundle(p) {
			f.keepOverBundle(p, flow, len(f.cables))
		}
	}
	return true
}

// keepOverBundle keeps as many flows of each length, where files give the paths. A step has one flow over a bundle, so
// the bundles of leaves need short flows, or they would all wait for the bundle above them.
func (f *Fabric) keepOverBundle(p part, flow pattern.Flow, length int) {
	ofEachLength := f.keptByLength.at(p)
	if f.traced {
		length = 0
	}
	if kept := &ofEachLength[min(length, len(ofEachLength)-1)]; *kept < topology.PathsOfABundle {
		*kept++
		*f.bundles.at(p) = append(*f.bundles.at(p), flow)
	}
}

// keepUnrouted keeps the first flow to each port, which covers the cables into the leaves. The cables out of a leaf
// cannot be told apart, so they get as many flows as a bundle.
func (f *Fabric) keepUnrouted(flow pattern.Flow, firstToItsPort bool) {
	if leaf := f.Map().Leaves[flow.From]; firstToItsPort || f.sent[leaf] < topology.FlowsOfABundle {
		f.unrouted = append(f.unrouted, flow)
		f.sent[leaf]++
	}
}

// withBestAcks gives a flow the way back that costs least, and returns the cost of all its parts. It returns false
// if the flow cannot avoid a blamed part, or one whose cost is forbidden.
func (f *Fabric) withBestAcks(flow pattern.Flow, cost func(part) int) (best pattern.Flow, least int, usable bool) {
	least = forbidden
	for path := range min(f.paths, triedAckPaths) {
		flow.AckPath = uint8(path)
		total := 0
		if _, known := f.Path(f.cables[:0], flow.Reversed()); !known {
			total = unknownAcks
		}
		parts := f.allParts(make([]part, 0, mostParts), flow)
		if slices.ContainsFunc(parts, func(p part) bool { return *f.states.at(p) == Blamed }) {
			continue
		}
		for _, p := range parts {
			total += cost(p)
		}
		if total < least {
			best, least = flow, total
		}
		if least == 0 {
			break
		}
	}
	return best, least, least < forbidden
}

const (
	triedAckPaths = 16

	forbidden   = 1 << 20 // the cost of a part that a flow must not cross
	unknownAcks = 100     // the cost of a way back that may cross anything
)
