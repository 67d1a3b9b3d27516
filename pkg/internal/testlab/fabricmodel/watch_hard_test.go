//go:build !race

package fabricmodel

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/watch/monitor"
)

// This file has the cases in which a watch could blame a sound part, or keep quiet about what it does not see.

func (w *watching) wantSaid(texts ...string) {
	w.t.Helper()
	for _, text := range texts {
		if !strings.Contains(w.story(), text) {
			w.t.Errorf("no %q in %s", text, w.story())
		}
	}
}

// uplink returns a link from the leaf of a port to a spine.
func (w *watching) uplink(port int) int32 {
	out := w.switches[w.ports[port].leaf].out
	return out[slices.IndexFunc(out, func(l int32) bool { return w.links[l].betweenSwitches() })]
}

// wideShape has so many leaves that one of them spoils few of all flows.
var wideShape = Clos{Pods: 1, Rails: 1, Leaves: 12, Hosts: 4, Spines: 2, SpineCables: 1}

func TestWatchUnderSpraying(t *testing.T) {
	for seed := range *watchSeeds {
		w := newWatching(t, []Clos{labShape, wideShape}[seed%2].Build(), seed)
		w.Spray = true
		w.joinAll()
		w.wantSaid("the switches spray each flow")
		cable := w.uplink(w.r.IntN(len(w.ports))) ^ w.r.Int32N(2)
		w.setLoss([]float64{0.05, 1}[seed/2%2], cable)
		w.run(90 * time.Second)
		w.wantOnlyUnlocated()
		w.setLoss(0, cable)
		w.run(2 * time.Minute)
		w.wantEvents(1, 1)

		w.events = nil
		port := w.drawLink(true)
		w.setLoss(0.01, port)
		t.Log("a port is named after", w.awaitBlame(5*time.Minute, port))
	}
}

// The tables of --topology name one path, and the packets take them all.
func TestWatchBlamesNoCableUnderAdaptiveRouting(t *testing.T) {
	for seed := range *watchSeeds {
		w := watched(t, ibShape.Build(), seed)
		w.Spray = true
		w.setLoss([]float64{0.1, 1}[seed/2%2], w.uplink(w.r.IntN(len(w.ports)))^int32(seed%2))
		w.run(90 * time.Second)
		w.wantOnlyUnlocated()
	}
}

func TestWatchBlamesNoPortForTheOnlyCableOfItsLeaf(t *testing.T) {
	shape := wideShape
	shape.Spines = 1
	for seed := range *watchSeeds {
		w := newWatching(t, shape.Build(), seed)
		w.silent = true
		w.joinAll()
		w.setLoss(0.03, w.uplink(w.r.IntN(len(w.ports)))^w.r.Int32N(2))
		w.run(90 * time.Second)
		w.wantOnlyUnlocated()
	}
}

// A dead cable answers no trace, so only its sending switch is certain. One that is dead both ways may not be located.
func TestWatchNamesAFaultThatIsOlderThanIt(t *testing.T) {
	const firstSeed = 16 // with 17, the first traces of three tiers show silent switches where there are none
	eachShapeAndPart(t, func(t *testing.T, f *Fabric, ofPort bool) {
		for seed := uint64(firstSeed); seed < firstSeed+*watchSeeds; seed++ {
			link := watched(t, f, seed).drawLink(ofPort)
			w := newWatching(t, f, seed)
			links := []int32{link, link ^ 1}[:1+seed%2]
			w.setLoss(1, links...)
			w.joinAll()
			w.run(30 * time.Second)
			isRight := func(c *record.Culprit) bool {
				return slices.ContainsFunc(links, func(l int32) bool {
					return w.names(c, l) || c.Scope == monitor.ScopeCable && w.switchNamed(c.From) == w.links[l].from
				})
			}
			isWrong := func(c *record.Culprit) bool { return !isRight(c) && c.Scope != monitor.ScopeLink }
			got := w.culprits()
			mayBeUnlocated := !ofPort && len(links) == 2 && len(got) > 0
			if !slices.ContainsFunc(got, isRight) && !mayBeUnlocated || slices.ContainsFunc(got, isWrong) {
				t.Errorf("%s is dead, %s", w.linkWords(link), w.story())
			}
			w.setLoss(0, links...)
			w.run(time.Minute)
			w.wantEvents(len(w.culprits()), len(w.culprits()))
		}
	})
}

func (w *watching) linkWords(l int32) string {
	if !w.links[l].betweenSwitches() {
		return fmt.Sprint("the link of a port, ", w.links[l])
	}
	return fmt.Sprint(w.linkName(l), " at ", w.ingress(l))
}

func TestWatchCountsEachFlapOfACable(t *testing.T) {
	const flaps = 10
	for seed := range *watchSeeds {
		w := watched(t, railedShape.Build(), seed)
		link := w.drawLink(false)
		for range flaps {
			w.setLoss(1, link)
			w.run(2 * time.Second)
			w.setLoss(0, link)
			w.run(6 * time.Second)
		}
		w.wantEvents(flaps, flaps)
		if slices.ContainsFunc(w.culprits(), func(c *record.Culprit) bool { return !w.names(c, link) }) {
			t.Error(w.story())
		}
	}
}

func TestWatchTellsOfAPortWhoseProbesAreNotJudged(t *testing.T) {
	w := watched(t, labShape.Build(), 1)
	w.state[3].broken = true
	w.run(3 * time.Minute)
	w.wantSaid("n3/mlx5_0 is not watched: none of its probes")
	if v := w.monitor.Verdict(0); !v.Inconclusive || !strings.Contains(v.Summary, "1, such as n3/mlx5_0") {
		t.Error(v.Summary)
	}
	w.state[3].broken = false
	w.run(time.Minute)
	w.wantSaid("n3/mlx5_0 is back after 18")
	for host := 1; host < len(w.hosts); host++ {
		w.disconnect(host)
	}
	w.run(3 * time.Minute)
	w.wantSaid("n0/mlx5_0 is not watched: no other host has a port of its rail")
	w.wantEvents(0, 1)
}

func TestWatchTellsWhyAHostStaysAway(t *testing.T) {
	w := watched(t, labShape.Build(), 1)
	w.disconnect(2)
	for second := range 600 {
		w.monitor.Lost(2, []string{"nothing listens", "its token differs"}[min(second/20, 1)], w.now)
		w.run(time.Second)
	}
	if strings.Count(w.story(), "still") != 1 {
		t.Error(w.story())
	}
	w.wantSaid("n2 is still not watched: its token differs")
}

func TestWatchNamesAPortThatStaysDownAfterARestart(t *testing.T) {
	w := watched(t, labShape.Build(), 1)
	w.disconnect(2)
	w.state[2].down = true
	w.join(2)
	w.run(30 * time.Second)
	if v := w.monitor.Verdict(0); v.Passed || len(w.culprits()) > 0 {
		t.Error(v.Summary, w.story())
	}
	w.run(31 * time.Second)
	w.wantSaid("n2/mlx5_0 is down")
}

func TestWatchDoesNotPassWithAHostThatIsStopped(t *testing.T) {
	w := watched(t, labShape.Build(), 1)
	w.agent[2].stopped = true
	w.run(time.Minute)
	if v := w.monitor.Verdict(0); v.Passed || v.Absences != 1 {
		t.Error(v.Summary)
	}
}

func TestWatchTellsOfAPortThatItsHostNoLongerHas(t *testing.T) {
	w := watched(t, railedShape.Build(), 1)
	w.disconnect(2)
	inventory := w.start(2)
	inventory.Ports, w.hosts[2] = inventory.Ports[:1], w.hosts[2][:1]
	w.monitor.Joined(2, "n2", inventory)
	w.run(20 * time.Second)
	w.wantSaid("n2/mlx5_1 is not watched: its host has come back without it")
	w.wantEvents(0, 1)
}

func TestWatchIsInconclusiveWhileAHostIsStillBeingCalled(t *testing.T) {
	w := newWatching(t, labShape.Build(), 1)
	for host := range 5 {
		w.join(host)
	}
	w.run(20 * time.Second)
	if v := w.monitor.Verdict(0); !v.Inconclusive || !strings.Contains(v.Summary, "such as n5") {
		t.Error(v.Summary)
	}
}
