package leader_test

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/perftest-go/perftest-go/pkg/internal/config"
	"github.com/perftest-go/perftest-go/pkg/internal/exit"
	"github.com/perftest-go/perftest-go/pkg/internal/result"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
)

// concludes checks the status, and that a statement of the coverage begins with each text.
func concludes(t *testing.T, o *finding.Outcome, status int, statements ...string) {
	t.Helper()
	var got []string
	for _, c := range o.Coverage {
		got = append(got, c.Scope+": "+c.Summary)
	}
	if o.Status() != status {
		t.Errorf("status %d, want %d: %q", o.Status(), status, got)
	}
	for _, want := range statements {
		if !slices.ContainsFunc(got, func(s string) bool { return strings.HasPrefix(s, want) }) {
			t.Errorf("%q lacks %q", got, want)
		}
	}
}

func (c *cluster) eachPort(change func(agent, port int, p *protocol.Port)) *cluster {
	for agent, v := range c.inventories {
		for port := range v.Ports {
			change(agent, port, &v.Ports[port])
		}
	}
	return c
}

// carrying gives each flow a percentage of 400 Gb/s.
func (c *cluster) carrying(percent func(from, to end) uint64) *cluster {
	c.spoil = func(from, to end, f *protocol.Figures, _ *uint64) {
		f.Messages = f.Messages * percent(from, to) / 100
	}
	return c
}

func everywhere(percent uint64) func(_, _ end) uint64 {
	return func(_, _ end) uint64 { return percent }
}

func secondRail(percent uint64) func(_, _ end) uint64 {
	return func(from, _ end) uint64 { return map[bool]uint64{true: percent, false: 100}[from.port == 1] }
}

func software(_, _ int, p *protocol.Port) { p.Software, p.Counters = true, nil }

func TestAHealthyFabricPassesByAStatedStandard(t *testing.T) {
	for _, name := range pattern.Names {
		o := options(name, "")
		concludes(t, uniform(5, 2).finds(t, o, new(observer)), 0,
			"standard: each port sends and receives 70% of what its link and its slot allow: 279.9 Gb/s for 10 ports")
	}
}

func TestPortsThatAreAllSlowFailInEveryPattern(t *testing.T) {
	for _, name := range pattern.Names {
		c := uniform(4, 1).carrying(everywhere(5))
		concludes(t, c.finds(t, options(name, ""), new(observer), "the whole rail of n3/mlx5_0 is slow"), exit.Fault)
	}
	uniform(2, 1).carrying(everywhere(65)).
		finds(t, options(pattern.Pairs, ""), new(observer), "the path between n0/mlx5_0 and n1/mlx5_0 is slow")
}

func TestAnIncastHidesNoSlowPort(t *testing.T) {
	for _, slow := range []int{0, 5} { // the hub, and a sender
		c := uniform(9, 1)
		c.ordered = func(agent int, order *protocol.Order, report *protocol.Report) {
			for i, flow := range order.Flows {
				if agent == slow || c.agentAt[flow.Agent] == slow {
					report.Flows[i].Messages /= 2
				}
				if flow.Kind == protocol.Test { // the share of an eighth, which the slow sender keeps up with
					report.Flows[i].Messages = map[bool]uint64{true: 23000, false: 46000}[slow == 0]
				}
			}
		}
		want := map[int]string{0: "n0/mlx5_0 is slow", 5: "n5/mlx5_0 is slow"}[slow]
		c.finds(t, options(pattern.Incast, ""), new(observer), want)
	}
}

func TestAPortThatNeedsSeveralQPsPassesAndHidesNoOther(t *testing.T) {
	for slow, want := range map[int][]string{-1: nil, 2: {"n2/mlx5_0 is slow"}} {
		c := uniform(6, 1)
		c.ordered = func(agent int, order *protocol.Order, report *protocol.Report) {
			for i, flow := range order.Flows {
				if flow.Kind == protocol.Test || agent == slow || c.agentAt[flow.Agent] == slow {
					report.Flows[i].Messages /= 2
				}
			}
		}
		concludes(t, c.finds(t, options(pattern.Pairs, ""), new(observer), want...), exit.Fault*len(want))
	}
}

func TestOnePathUnderItsShareIsAFault(t *testing.T) {
	c := uniform(5, 1).carrying(func(from, to end) uint64 {
		return map[bool]uint64{true: 66, false: 75}[from.agent == 1 && to.agent == 3]
	})
	c.finds(t, options(pattern.Pairs, ""), new(observer),
		"the path from n1/mlx5_0 to n3/mlx5_0 is slow: between the switches, not located")
}

func TestTheSlotAndThePartnerLowerTheStandard(t *testing.T) {
	narrow := uniform(2, 1).carrying(everywhere(55)).eachPort(func(_, _ int, p *protocol.Port) {
		p.PCIe = &result.PCIeLink{Lanes: 16, GigaTransfers: 16}
	})
	concludes(t, narrow.finds(t, options(pattern.Pairs, ""), new(observer)), 0)

	mixed := uniform(2, 1).carrying(everywhere(24))
	mixed.inventories[1].Ports[0].LineGbps = 100
	concludes(t, mixed.finds(t, options(pattern.Pairs, ""), new(observer)), 0)
}

func TestOnlyLikeRailsAreCompared(t *testing.T) {
	const summary = "the path between n0/mlx5_1 and n1/mlx5_1 is slow"
	uniform(2, 2).carrying(secondRail(75)).finds(t, options(pattern.Pairs, ""), new(observer), summary)
	uniform(2, 2).carrying(secondRail(25)).eachPort(software).
		finds(t, options(pattern.Pairs, ""), new(observer), summary)

	trainedDown := uniform(2, 2).carrying(secondRail(24))
	trainedDown.inventories[0].Ports[1].LineGbps = 100
	trainedDown.finds(t, options(pattern.Pairs, ""), new(observer), summary)

	storage := uniform(2, 2).carrying(secondRail(24)).eachPort(func(_, port int, p *protocol.Port) {
		p.LineGbps = []float64{400, 100}[port]
	})
	concludes(t, storage.finds(t, options(pattern.Pairs, ""), new(observer)), 0)
}

func TestWhatWasNotCheckedIsSaid(t *testing.T) {
	slow := func() *cluster { return uniform(3, 1).carrying(everywhere(1)) }
	pairs, small, sampled := options(pattern.Pairs, ""), options(pattern.Pairs, ""), options(pattern.Pairs, "")
	small.Config.Size, sampled.Sample = 64, 2
	concludes(t, slow().eachPort(software).finds(t, pairs, new(observer)), 0,
		"not_checked: the rate of all ports: a software device has no true rate, so none was applied",
		"not_checked: loss at all ports, where no counter")
	concludes(t, slow().eachPort(func(_, _ int, p *protocol.Port) { p.LineGbps = 0 }).finds(t, pairs, new(observer)), 0,
		"not_checked: the rate of all ports: the driver gives none")
	concludes(t, slow().finds(t, small, new(observer)), 0,
		"not_checked: the ports' rates, since messages of under 16 KiB")
	concludes(t, uniform(6, 1).finds(t, sampled, new(observer)), 0, "not_checked: 18 of the 30 paths")
	concludes(t, uniform(3, 1).finds(t, options(pattern.Bisection, ""), new(observer)), 0,
		"not_checked: n1/mlx5_0 under load from the others")

	lone := uniform(2, 1)
	lone.inventories = append(lone.inventories, inventory("big", "mlx5_0", "mlx5_1"))
	concludes(t, lone.finds(t, pairs, new(observer)), 0,
		"not_checked: big/mlx5_1: no other host has a port on that rail")
}

func TestACounterThatCouldNotBeReadMeetsNoRule(t *testing.T) {
	c := uniform(2, 1)
	c.ordered = func(agent int, order *protocol.Order, report *protocol.Report) {
		if agent == 1 {
			report.Unread = order.Watch
		}
	}
	concludes(t, c.finds(t, options(pattern.Pairs, "retransmits==0"), new(observer)), exit.Inconclusive,
		"inconclusive: retransmits==0: a counter of n1/mlx5_0", "not_checked: loss at n1/mlx5_0")
}

// starved gives a flow only a part of the CPU that it needs.
func starved(f *protocol.Figures, parts uint64) {
	f.Messages, f.CPUWait = f.Messages/parts, uint8(100-100/parts)
}

func TestFlowsThatShareACPUTakeTurns(t *testing.T) {
	for percent, want := range map[uint64][]string{100: nil, 25: {"the path between n0/mlx5_1 and n1/mlx5_1 is slow"}} {
		c := uniform(2, 4).carrying(secondRail(percent))
		c.ordered = func(_ int, order *protocol.Order, report *protocol.Report) {
			for i := range report.Flows {
				starved(&report.Flows[i], uint64(len(order.Flows)))
			}
		}
		outcome := c.finds(t, options(pattern.Pairs, ""), new(observer), want...)
		concludes(t, outcome, exit.Fault*len(want))
		if figure := outcome.Survey.Samples[0].Figure; figure < 380 {
			t.Errorf("a healthy port reads %v", figure)
		}
	}
}

func TestAHostThatLacksCPUIsNeitherBlamedNorPassed(t *testing.T) {
	for _, rules := range []string{"", "bw>=90%line", "bw>=90%median"} {
		for _, name := range []pattern.Name{pattern.Pairs, pattern.Ring} {
			c := uniform(4, 1)
			c.spoil = func(from, _ end, f *protocol.Figures, _ *uint64) {
				if from.agent == 2 {
					starved(f, 4)
				}
			}
			outcome := c.finds(t, options(name, rules), new(observer))
			concludes(t, outcome, exit.Inconclusive, "inconclusive: the hosts' CPUs limited")
			if advice := outcome.Coverage[0].Evidence; !strings.Contains(advice, "agents on n2 idle CPUs") {
				t.Errorf("the advice is %q", advice)
			}
		}
	}
}

func TestLimitedFlowsOfThePatternAreCountedApart(t *testing.T) {
	c := uniform(4, 1)
	var retesting atomic.Bool
	c.ordered = func(_ int, order *protocol.Order, report *protocol.Report) {
		for i, flow := range order.Flows {
			starved(&report.Flows[i], 4)
			if flow.Kind == protocol.Fill && !retesting.Load() { // too slow for the wait to explain it
				report.Flows[i].Messages /= 2
			}
		}
	}
	watching := &observer{stepped: func(s *finding.Step) {
		if s.Phase == finding.Capacity && s.Round == s.Rounds {
			retesting.Store(true)
		}
	}}
	concludes(t, c.finds(t, options(pattern.Pairs, ""), watching), exit.Inconclusive,
		"inconclusive: the hosts' CPUs limited 12 flows of the pattern and 10 flows of later checks,",
		"inconclusive: no port reached the rate of the standard in both directions")
}

func TestAReceiverThatLacksCPUIsNotSlow(t *testing.T) {
	c := uniform(3, 1).carrying(func(_, to end) uint64 { return map[bool]uint64{true: 25, false: 100}[to.agent == 1] })
	c.ordered = func(agent int, order *protocol.Order, report *protocol.Report) {
		if agent == 1 && len(order.Flows) == 0 {
			report.ReceiveWaits = []uint8{75}[:len(order.Watch)]
		}
	}
	concludes(t, c.finds(t, options(pattern.Pairs, ""), new(observer)), exit.Inconclusive)
}

func TestAWaitThatCostNothingIsIgnored(t *testing.T) {
	c := uniform(2, 2)
	c.spoil = func(_, _ end, f *protocol.Figures, _ *uint64) { f.CPUWait = 100 }
	concludes(t, c.finds(t, options(pattern.Pairs, ""), new(observer)), 0)
}

func TestEachLatencyLoopGetsACPU(t *testing.T) {
	for name, status := range map[pattern.Name]int{pattern.Pairs: 0, pattern.Ring: exit.Inconclusive} {
		c, o := uniform(2, 4), options(name, "")
		c.latency, o.Config.Metric = true, config.Latency
		var crowded atomic.Bool
		c.ordered = func(_ int, order *protocol.Order, _ *protocol.Report) {
			crowded.CompareAndSwap(false, len(order.Flows) > 1 && order.Flows[0].Kind == protocol.Test)
		}
		outcome := c.finds(t, o, new(observer))
		concludes(t, outcome, status)
		if crowded.Load() != (status != 0) || len(outcome.Survey.Samples) != 8 {
			t.Errorf("%s: crowded %v, with %d flows", name, crowded.Load(), len(outcome.Survey.Samples))
		}
	}
}

func TestSuspectsThatWereNotRetestedDoNotPass(t *testing.T) {
	var surveying atomic.Bool
	surveying.Store(true)
	c := uniform(40, 1).carrying(func(from, to end) uint64 {
		return map[bool]uint64{true: 50, false: 100}[surveying.Load() && (from.agent*7+to.agent)%10 == 0]
	})
	watching := &observer{stepped: func(s *finding.Step) { surveying.CompareAndSwap(s.Phase == finding.Retest, false) }}
	concludes(t, c.finds(t, options(pattern.Pairs, ""), watching), exit.Inconclusive)
}

func TestARuleOnTheTotal(t *testing.T) {
	for _, c := range []struct {
		pattern       pattern.Name
		rule          string
		percent       uint64
		steps, missed int
	}{
		{pattern.Ring, "total>=3Tb/s", 100, 1, 0},
		{pattern.Ring, "total>=3.3Tb/s", 100, 1, 1},
		{pattern.Ring, "total>=90%line", 85, 1, 1},
		{pattern.Pairs, "total>=90%line", 100, 6, 0},
		{pattern.Pairs, "total>=2Tb/s", 100, 6, 6},
	} {
		outcome := uniform(4, 2).carrying(everywhere(c.percent)).finds(t, options(c.pattern, c.rule), new(observer))
		concludes(t, outcome, min(c.missed, 1)*exit.Fault)
		if check := outcome.Checks[0]; check.Of != c.steps || check.Missed != c.missed {
			t.Errorf("%+v: %+v", c, check)
		}
	}
	// The made-up agents let three senders exceed the rate of the hub, which is what the percentage is of.
	outcome := uniform(4, 1).finds(t, options(pattern.Incast, "total<=280%line,total<=320%line"), new(observer))
	if outcome.Checks[0].Missed != 1 || outcome.Checks[1].Missed != 0 {
		t.Errorf("%+v", outcome.Checks)
	}
	c := uniform(4, 1)
	c.spoil = func(_, _ end, f *protocol.Figures, _ *uint64) { starved(f, 4) }
	concludes(t, c.finds(t, options(pattern.Ring, "total>=90%line"), new(observer)), exit.Inconclusive,
		"inconclusive: total>=90%line may have been missed only for lack of CPU")
}
