package leader

import (
	"fmt"
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/config"
	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/blame"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// coverCables says what the verdict covers between the switches.
func (l *leader) coverCables() {
	if !l.knowsCables() {
		l.coverUnknownCables()
		return
	}
	o := &l.outcome
	o.Cables = l.cables()
	names := func(state locate.State) (names []string) {
		for id := range o.Cables {
			if o.Cables[id].State == state {
				names = append(names, o.Map.Describe(topology.CableID(id), false))
			}
		}
		return names
	}
	if slices.ContainsFunc(o.Cables, func(c finding.Cable) bool { return c.State == locate.Healthy }) {
		l.cover(record.Standard, "each cable between switches carries such a flow alone, in each direction", "")
	}
	if o.Map.Bundled {
		l.cover(record.NotChecked, "each of several parallel cables between two switches, if there are such",
			"Unnumbered links and topology.conf do not tell them apart, so they had several flows together")
	}
	if untried := names(locate.Untried); len(untried) == len(o.Cables) && l.Pattern == pattern.Cables {
		l.cover(record.Inconclusive, "no flow is known to have crossed a cable between switches", l.whyUntried())
	} else if untried != nil {
		l.cover(record.NotChecked, fmt.Sprintf("%s that no flow is known to have crossed: %s",
			finding.Count(len(untried), "cable"), finding.Listed(untried)), l.whyUntried())
	}
	if open := names(locate.Tried); open != nil {
		l.cover(record.Inconclusive, fmt.Sprintf("%s carried no healthy flow: %s",
			finding.Count(len(open), "cable"), finding.Listed(open)),
			"Mend the faults that are named, give the hosts idle CPUs, and run it again")
	}
	l.findCongestion()
}

func (l *leader) whyUntried() string {
	switch {
	case l.paths.Fabric.LacksRoutes():
		return "Flows ran between the leaves, but on unknown paths. On InfiniBand, give --topology the switches' " +
			"forwarding tables too"
	case len(l.outcome.Culprits()) > 0:
		return "Some are reached only through a part that is at fault. For the others, see --cross-rail"
	case l.traced != nil:
		return "The traces over them were incomplete, as when switches limit their ICMP answers"
	default:
		return "Test more hosts, or give --cross-rail"
	}
}

func (l *leader) coverUnknownCables() {
	const subject = "cables between switches, if there are any: none is known"
	switch {
	case l.traced != nil && l.traced.Sprayed():
		l.cover(record.NotChecked, "each cable between switches: the switches spread a flow over several paths", "")
	case l.paths.Fabric != nil, len(l.outcome.Endpoints) == 2 && l.pathsOfAPair == 0:
	case l.pathsOfAPair > 1:
		l.cover(record.NotChecked, subject, fmt.Sprintf("No trace shows any. Each pair had %d flow labels (--paths)",
			l.pathsOfAPair))
	default:
		l.cover(record.NotChecked, subject, "See --topology")
	}
}

// findCongestion compares the survey's flows between leaves with flows that had such paths to themselves. It applies
// to the patterns in which flows share no port, so that only the cables can have slowed them.
func (l *leader) findCongestion() {
	o := &l.outcome
	unsharedPorts := []pattern.Name{pattern.Pairs, pattern.Ring, pattern.Bisection}
	if !slices.Contains(unsharedPorts, l.Pattern) || l.Config.Metric == config.Latency || l.BothWays {
		return
	}
	alone := l.usualBetweenLeaves()
	healthy, c := l.unblamed(), &o.Congestion
	for _, s := range o.Survey.Samples {
		usual := alone[o.Endpoints[s.From].Rail]
		if s.Dead || s.Figure >= blame.SlowBandwidth*usual || s.CPUWait >= blame.NegligibleWait ||
			o.Map.SameLeaf(s.Flow) || !healthy[s.From] || !healthy[s.To] || !l.paths.Fabric.Vouches(s.Flow) {
			continue
		}
		c.Flows++
		c.Gbps, c.GbpsAlone = c.Gbps+float64(s.Figure), c.GbpsAlone+float64(usual)
	}
	if c.Flows > 0 {
		c.Gbps, c.GbpsAlone = c.Gbps/float64(c.Flows), c.GbpsAlone/float64(c.Flows)
	}
}

// usualBetweenLeaves returns for each rail the usual figure of a flow that has the longest paths to itself.
func (l *leader) usualBetweenLeaves() map[int]float32 {
	longest := 0
	for _, s := range l.healthyAlone {
		longest = max(longest, l.paths.Fabric.Length(s.Flow))
	}
	far := slices.DeleteFunc(slices.Clone(l.healthyAlone), func(s blame.Sample) bool {
		return l.paths.Fabric.Length(s.Flow) < longest
	})
	return (&blame.Survey{Endpoints: l.outcome.Endpoints, Samples: far}).Usual()
}
