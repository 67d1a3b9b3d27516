// Package traced learns the topology of a routed fabric from traces. It is pure.
//
// A trace shows addresses, and not switches. Most routers answer from the port by which the probe came in. Such an
// address names a cable, and a switch has as many as it has cables. With unnumbered links a router answers from its
// one address. aliases.go works out which addresses are of one switch, and gaps.go what lies where a trace got no
// answer, as it does not beyond a dead cable.
package traced

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

// An address is an index into Traces.addresses. silent stands for a hop that did not answer.
type address int32

const silent address = 0

type trace struct {
	pattern.Flow
	hops []address

	// Silent hops at the end mean a dead path, or only lost answers. If neither is set, no flow has tried it.
	passes, dead bool
}

// endsSilent reports whether the last hop gave no answer.
func (t trace) endsSilent() bool { return len(t.hops) > 1 && t.hops[len(t.hops)-1] == silent }

// diesAt reports whether the path is taken for dead from a hop on.
func (t trace) diesAt(hop int) bool {
	return !t.passes && !slices.ContainsFunc(t.hops[hop:], func(a address) bool { return a != silent })
}

// Traces is what the agents have traced.
type Traces struct {
	endpoints []pattern.Endpoint
	all       []trace
	former    []trace              // which no flow takes any more
	at        map[pattern.Flow]int // the index of each flow's trace
	routers   map[pattern.Flow]int // between the ends of each pair, under its first path
	longest   int                  // of those

	repeated, differing int // the traces that were made again, and those of them that showed another path

	// KnownSprayed is for a caller that repeats traces itself, and adds only the last of each flow.
	KnownSprayed bool

	addresses []netip.Addr
	indexOf   map[netip.Addr]address
}

// NewTraces returns an empty collection.
func NewTraces(endpoints []pattern.Endpoint) *Traces {
	return &Traces{
		endpoints: endpoints, at: map[pattern.Flow]int{}, routers: map[pattern.Flow]int{},
		addresses: []netip.Addr{{}}, indexOf: map[netip.Addr]address{{}: silent},
	}
}

func (t *Traces) traceOf(flow pattern.Flow, hops []netip.Addr) trace {
	made := trace{Flow: flow, hops: make([]address, len(hops))}
	for i, hop := range hops {
		index, known := t.indexOf[hop]
		if !known {
			index = address(len(t.addresses))
			t.indexOf[hop], t.addresses = index, append(t.addresses, hop)
		}
		made.hops[i] = index
	}
	return made
}

// AddFormer takes the hops that a flow once took from leaf to leaf. They put their cables on the map, and are no path.
func (t *Traces) AddFormer(flow pattern.Flow, hops []netip.Addr) {
	if len(hops) > 0 {
		t.former = append(t.former, t.traceOf(flow, hops))
	}
}

// AddLength takes how many routers a flow crosses. The traces of the way back count only once that is known.
func (t *Traces) AddLength(flow pattern.Flow, routers int) {
	pair := pattern.Between(flow.From, flow.To)
	t.routers[pair], t.longest = max(t.routers[pair], routers), max(t.longest, routers)
}

// Add takes the hops of a flow's payload. A further trace of the same flow fills the gaps of the first.
func (t *Traces) Add(flow pattern.Flow, hops []netip.Addr) {
	flow.AckPath = 0
	added := t.traceOf(flow, hops)
	t.AddLength(flow, len(hops))
	i, again := t.at[flow]
	if !again {
		t.at[flow], t.all = len(t.all), append(t.all, added)
		return
	}
	differs := false
	for hop, earlier := range t.all[i].hops[:min(len(t.all[i].hops), len(hops))] {
		differs = differs || earlier != silent && added.hops[hop] != silent && earlier != added.hops[hop]
		added.hops[hop] = cmp.Or(added.hops[hop], earlier)
	}
	if len(hops) >= len(t.all[i].hops) {
		t.all[i] = added
	}
	t.repeated++
	if differs {
		t.differing++
	}
}

// WorthRepeating returns those of some flows whose traces have gaps. Until it is known whether a label holds its path,
// it returns a few others too.
func (t *Traces) WorthRepeating(flows []pattern.Flow) (again []pattern.Flow) {
	const samples = 32
	wanted := samples - t.repeated
	for _, flow := range flows {
		flow.AckPath = 0
		i, traced := t.at[flow]
		switch {
		case !traced || len(t.all[i].hops) < 2:
		case slices.Contains(t.all[i].hops[1:], silent):
			again = append(again, flow)
		case wanted > 0:
			again, wanted = append(again, flow), wanted-1
		}
	}
	return again
}

// Sprayed reports whether traces of one label take different paths.
func (t *Traces) Sprayed() bool { return t.KnownSprayed || t.differing*5 > t.repeated }

// Doubtful returns flows that show whether a path whose last hops are silent is dead, or only loses their answers. The
// acknowledgements of each take a path that has answered to its end. Until MarkDead, all those paths count as passing.
func (t *Traces) Doubtful() (flows []pattern.Flow) {
	const mostOfAPort = 16
	from, to := make([]int, len(t.endpoints)), make([]int, len(t.endpoints))
	for _, tr := range t.whole(t.all) {
		t.all[t.at[tr.Flow]].passes = tr.endsSilent()
		if !tr.endsSilent() || from[tr.From] == mostOfAPort || to[tr.To] == mostOfAPort {
			continue
		}
		for back := pattern.Between(tr.To, tr.From); back.Path < pattern.MaxPaths-1; back.Path++ {
			i, traced := t.at[back]
			if !traced {
				break
			}
			if len(t.all[i].hops) == len(tr.hops) && !t.all[i].endsSilent() {
				tr.AckPath = back.Path
				flows = append(flows, tr.Flow)
				from[tr.From]++
				to[tr.To]++
				break
			}
		}
	}
	return flows
}

// MarkDead notes that a flow of Doubtful moved nothing.
func (t *Traces) MarkDead(flow pattern.Flow) {
	flow.AckPath = 0
	t.all[t.at[flow]].passes, t.all[t.at[flow]].dead = false, true
}

// whole returns those of some traces that are known to reach from leaf to leaf.
//
// The answers of the far end may all come back over a dead cable. The agent then counts too few routers, and the way
// back may have another length. A path that goes up to a spine and down again has an odd length, so a trace that has an
// even one and is not the longest gets a silent hop for the last leaf.
func (t *Traces) whole(traces []trace) (whole []trace) {
	for _, tr := range traces {
		if n := t.length(len(tr.hops)); n > 0 && n == t.length(t.routers[pattern.Between(tr.To, tr.From)]) {
			whole = append(whole, t.padded(tr))
		}
	}
	return whole
}

func (t *Traces) length(routers int) int {
	if routers > 0 && routers < t.longest {
		return routers | 1
	}
	return routers
}

func (t *Traces) padded(tr trace) trace {
	tr.hops = append(tr.hops, make([]address, t.length(len(tr.hops))-len(tr.hops))...)
	return tr
}
