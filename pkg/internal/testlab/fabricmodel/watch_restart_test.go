//go:build !race

package fabricmodel

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
)

// This file has the paths that are traced while a part is dead, and so end before it.

// restart gives the agents of so many hosts new QPs, and so their flows new paths.
func (w *watching) restart(count int) {
	hosts := w.r.Perm(len(w.hosts))[:count]
	for _, host := range hosts {
		w.disconnect(host)
	}
	w.run(3 * time.Second)
	for _, host := range hosts {
		w.join(host)
	}
	w.run(25 * time.Second)
}

// mend repairs some links, and wants each fault that has been told to end then.
func (w *watching) mend(faults int, links ...int32) {
	w.t.Helper()
	w.setLoss(0, links...)
	mended, ended := w.now, 0
	w.run(15 * time.Second)
	for _, r := range w.recoveries() {
		if strings.Contains(r.Summary, "has recovered") && math.Abs(r.Seconds-mended.Sub(r.Began).Seconds()) < 0.5 {
			ended++
		}
	}
	if len(w.culprits()) != faults || ended != faults {
		w.t.Errorf("%s was dead until %s, %s", w.linkWords(links[0]), mended.Format("15:04:05.0"), w.story())
	}
}

func eachRoutedShape(t *testing.T, run func(t *testing.T, f *Fabric, seed uint64)) {
	for i, shape := range []Clos{labShape, railedShape, tieredShape} {
		t.Run([]string{"lab", "rails", "tiers"}[i], func(t *testing.T) {
			for seed := range *watchSeeds {
				run(t, shape.Build(), seed)
			}
		})
	}
}

// drawCable returns one direction of a cable, or both.
func (w *watching) drawCable() []int32 {
	link := w.drawLink(false)
	return []int32{link, link ^ 1}[:1+w.Seed%2]
}

func TestWatchTellsADeadCableOnceThoughAgentsRestart(t *testing.T) {
	eachRoutedShape(t, func(t *testing.T, f *Fabric, seed uint64) {
		w := watched(t, f, seed)
		links := w.drawCable()
		w.setLoss(1, links...)
		w.awaitBlame(10*time.Second, links...)
		w.restart(1 + w.r.IntN(len(w.hosts)))
		w.restart(len(w.hosts))
		w.mend(len(links), links...)

		w.events = nil
		w.setLoss(1, links...)
		w.awaitBlame(10*time.Second, links...)
		w.run(10 * time.Second)
		w.mend(len(links), links...)
	})
}

func TestWatchTellsADeadCableOnceThoughAHostComesLate(t *testing.T) {
	eachRoutedShape(t, func(t *testing.T, f *Fabric, seed uint64) {
		links := watched(t, f, seed).drawCable()
		w := newWatching(t, f, seed)
		late := w.r.IntN(len(w.hosts))
		for host := range w.hosts {
			w.join(host)
		}
		w.disconnect(late)
		w.run(15 * time.Second)
		w.setLoss(1, links...)
		w.run(10 * time.Second)
		faults := len(w.culprits())
		w.join(late)
		w.run(25 * time.Second)
		w.mend(max(faults, 1), links...)
	})
}

func TestWatchTellsAnOlderFaultOnceThoughAgentsRestart(t *testing.T) {
	eachRoutedShape(t, func(t *testing.T, f *Fabric, seed uint64) {
		link := watched(t, f, seed).drawLink(false)
		w := newWatching(t, f, seed)
		w.setLoss(1, link)
		w.joinAll()
		w.restart(len(w.hosts))
		w.mend(1, link)
	})
}

func TestWatchTellsADeadSwitchOnceThoughAgentsRestart(t *testing.T) {
	for seed := range *watchSeeds {
		w := watched(t, wideShape.Build(), seed)
		links := w.switches[w.links[w.uplink(0)].to].out
		w.setLoss(1, links...)
		w.run(10 * time.Second)
		w.restart(len(w.hosts))
		w.mend(1, links...)
	}
}

// The second cable leaves the same switch as the first, so the traces of both end there.
func TestWatchNamesACableThatDiesBesideADeadOne(t *testing.T) {
	for seed := range *watchSeeds {
		w := watched(t, railedShape.Build(), seed)
		first := w.uplink(0)
		out := w.switches[w.ports[0].leaf].out
		second := out[slices.IndexFunc(out, func(l int32) bool {
			return w.links[l].betweenSwitches() && w.links[l].to != w.links[first].to
		})]
		w.setLoss(1, first)
		w.awaitBlame(10*time.Second, first)
		w.restart(len(w.hosts))
		w.setLoss(1, second)
		w.awaitBlame(10*time.Second, second)
		w.restart(len(w.hosts))
		w.setLoss(0, first)
		w.run(40 * time.Second)
		ends := func(culprit int) bool {
			isIt := func(r *record.Recovered) bool { return r.Part == w.culprits()[culprit].Part }
			return slices.ContainsFunc(w.recoveries(), isIt)
		}
		if len(w.culprits()) != 2 || !ends(0) || ends(1) {
			t.Error(w.story())
		}
	}
}

func TestWatchTellsACableOnceThatDiesAsAnAgentReturns(t *testing.T) {
	eachRoutedShape(t, func(t *testing.T, f *Fabric, seed uint64) {
		w := watched(t, f, seed)
		link := w.uplink(0) ^ w.r.Int32N(2)
		w.disconnect(0)
		w.run(3 * time.Second)
		w.join(0)
		w.run(time.Duration(4+w.r.IntN(10)) * watchStep)
		w.setLoss(1, link)
		w.run(25 * time.Second)
		w.mend(1, link)
	})
}

func TestWatchTellsOtherFaultsOnceThoughAgentsRestart(t *testing.T) {
	eachRoutedShape(t, func(t *testing.T, f *Fabric, seed uint64) {
		for _, ofPort := range []bool{false, true} {
			w := watched(t, f, seed)
			link, loss := w.drawLink(ofPort), map[bool]float64{false: 0.1, true: 1}[ofPort]
			w.setLoss(loss, link)
			w.awaitBlame(time.Minute, link)
			w.restart(len(w.hosts))
			w.wantEvents(1, len(w.hosts))
			w.setLoss(0, link)
			w.run(20 * time.Second)
			w.wantEvents(1, len(w.hosts)+1)
		}
	})
}
