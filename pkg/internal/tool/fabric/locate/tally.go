package locate

import (
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

// A tally has the last result of each flow, and counts for each part the flows whose payloads cross it.
type tally struct {
	*Fabric
	isBad      map[pattern.Flow]bool
	bad, flows table[int]
}

func (t *tally) add(flow pattern.Flow, bad bool) {
	wasBad, again := t.isBad[payloadOf(flow)]
	t.isBad[payloadOf(flow)] = bad
	parts, _ := t.payloadParts(make([]part, 0, mostParts), flow)
	for _, p := range parts {
		if !again {
			*t.flows.at(p)++
		}
		if bad && !wasBad {
			*t.bad.at(p)++
		} else if wasBad && !bad {
			*t.bad.at(p)--
		}
	}
}

// badShare estimates the share of a part's flows that are bad. One flow alone says little, so it starts from one in
// eight.
func (t *tally) badShare(p part) float64 { return float64(*t.bad.at(p)+1) / float64(*t.flows.at(p)+8) }

// hasLikelierCause reports whether a flow depends on a part whose flows are bad more often than those of c. A port
// has no parallel twins, so it must be bad in all its flows.
func (t *tally) hasLikelierCause(flow pattern.Flow, c part) bool {
	return slices.ContainsFunc(t.allParts(nil, flow), func(p part) bool {
		bad := *t.bad.at(p)
		return (p.kind == cable || p.isPort() && bad == *t.flows.at(p)) && bad > 1 && t.badShare(p) > t.badShare(c)
	})
}
