// Package topology describes the switches of a fabric, the cables between them, and the paths that flows take. It
// is pure. Package dump learns a topology from files, and package traced from traces.
package topology

import "github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"

// SwitchID and CableID are indexes into the lists of a Map.
type (
	SwitchID int32
	CableID  int32
)

// NoSwitch is the leaf of an endpoint whose leaf is not known.
const NoSwitch SwitchID = -1

// Switch is a switch or a router.
type Switch struct {
	Name string // unique in its Map; one bounded line of printable text
	Tier int    // the number of cables between it and the nearest leaf

	Silent bool // it stands for the switches of its tier that traces lead to, and that never answer
}

// CablesOfADeadSwitch is how many dead cables towards one tier are taken for a dead switch there. Two may well be
// separate faults.
const CablesOfADeadSwitch = 3

// Cable is one direction of a cable between two switches.
type Cable struct {
	From, To SwitchID

	// The ports at its ends, each as a number or an IP address. A port is empty if it is not known.
	FromPort, ToPort string
}

// Map is the switches and cables of a fabric.
type Map struct {
	Switches []Switch
	Cables   []Cable
	Leaves   []SwitchID // of each endpoint

	Bundled bool // a cable may stand for several parallel ones
}

// FlowsOfABundle is how many flows it takes to try a cable that may stand for several. Of eight parallel cables, they
// miss a bad one in one run of 1,000.
const FlowsOfABundle = 52

// PathsForAFlow is how many known paths over such a cable earn it a flow. Traces spread over the parallel cables, so
// a larger bundle has more paths, and gets more flows.
const PathsForAFlow = 3

// PathsOfABundle is how many known paths earn such a cable all its flows.
const PathsOfABundle = FlowsOfABundle * PathsForAFlow

// Topology is a map, and the paths through it.
type Topology interface {
	Map() *Map

	// Path appends the cables that a flow's payload crosses, in their order: none within a leaf. It returns false
	// if they are not known.
	Path(cables []CableID, flow pattern.Flow) ([]CableID, bool)
}

// SetTiers gives each switch its distance from the nearest leaf. A switch that no leaf reaches gets 0.
func (m *Map) SetTiers() {
	neighbours, reached := make([][]SwitchID, len(m.Switches)), make([]bool, len(m.Switches))
	for _, c := range m.Cables {
		neighbours[c.From], neighbours[c.To] = append(neighbours[c.From], c.To), append(neighbours[c.To], c.From)
	}
	var queue []SwitchID
	visit := func(id SwitchID, tier int) {
		if id != NoSwitch && !reached[id] {
			reached[id], m.Switches[id].Tier, queue = true, tier, append(queue, id)
		}
	}
	for _, leaf := range m.Leaves {
		visit(leaf, 0)
	}
	for i := 0; i < len(queue); i++ {
		for _, next := range neighbours[queue[i]] {
			visit(next, m.Switches[queue[i]].Tier+1)
		}
	}
}
