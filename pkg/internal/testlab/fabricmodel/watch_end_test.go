//go:build !race

package fabricmodel

import (
	"math"
	"testing"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/device/counter"
	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
)

// This file has the cases in which the end of an event could be told late, or not at all.

func (w *watching) stop(host int, length time.Duration) {
	w.agent[host].stopped = true
	w.run(length)
	w.agent[host].stopped = false
}

// wantBack checks the last record of a recovery, to the time between two polls.
func (w *watching) wantBack(recoveries int, began, ended time.Time) {
	w.t.Helper()
	got := w.recoveries()
	if len(got) != recoveries {
		w.t.Fatalf("want %d recoveries, %s", recoveries, w.story())
	}
	r := got[recoveries-1]
	if r.Began.Sub(began).Abs() > 500*time.Millisecond || math.Abs(r.Seconds-ended.Sub(began).Seconds()) > 0.5 {
		w.t.Errorf("it took %v, and is said to begin %v off, %s", ended.Sub(began), r.Began.Sub(began), w.story())
	}
}

func TestWatchTellsAtOnceThatAHostIsBack(t *testing.T) {
	for seed := range 2 * *watchSeeds {
		w := watched(t, labShape.Build(), seed)
		for i, trouble := range []func(){
			func() { w.stop(2, 1500*time.Millisecond) },
			func() { w.stop(2, 7*time.Second) },
			func() { w.disconnect(2); w.run(4 * time.Second); w.join(2) },
		} {
			began := w.now
			trouble()
			ended := w.now
			w.run(1500 * time.Millisecond)
			w.wantBack(i+1, began, ended)
			w.run(15 * time.Second)
		}
	}
}

func TestWatchCountsALateHostFromItsOwnStart(t *testing.T) {
	w := newWatching(t, labShape.Build(), 1)
	began := w.now
	w.run(20 * time.Second) // the first call waits for it
	w.disconnect(5)
	w.run(5 * time.Second)
	ended := w.now
	w.joinAll()
	w.wantBack(1, began, ended)
}

func TestWatchTellsAtItsEndThatAStarvedHostIsBack(t *testing.T) {
	w := watched(t, labShape.Build(), 1)
	w.stop(2, 1500*time.Millisecond)
	w.run(3 * time.Second)
	began := w.now
	for range 20 {
		w.stop(2, 1500*time.Millisecond)
		w.run(3 * time.Second)
	}
	ended := w.now.Add(-3 * time.Second)
	w.disconnect(3)
	w.stop(4, 3*time.Second)
	w.wantEvents(0, 1)
	w.monitor.End(w.now)
	w.wantBack(2, began, ended)
}

func TestWatchTellsAtItsEndWhatItHasHeldBack(t *testing.T) {
	w := watched(t, labShape.Build(), 1)
	report := func(r *protocol.PollReport) {
		r.Number = w.agent[1].poll
		w.must(w.monitor.Receive(1, r))
		w.run(time.Second)
	}
	var growth protocol.Growth
	for i, name := range counter.Names {
		if name == counter.Damaged {
			growth.Counters[i] = 3
		}
	}
	for range 3 {
		report(&protocol.PollReport{Growths: []protocol.Growth{growth}})
	}
	report(&protocol.PollReport{States: []protocol.PortState{{Unable: "it has no GID"}}})
	w.state[1].told = nil
	link := w.drawLink(false)
	w.setLoss(1, link)
	w.awaitBlame(5*time.Second, link)
	w.setLoss(0, link)
	w.run(2 * time.Second)
	w.wantEvents(1, 0)

	w.monitor.End(w.now)
	w.wantSaid("n1/mlx5_0 is back after", "has recovered after")
	if got := eventsOf[*record.Growth](w); len(got) != 2 || got[1].Counters.Total[counter.Damaged] != 6 {
		t.Errorf("got %+v", got)
	}
}

// holdLeader lets the agents go on probing while the leader is stopped.
func (w *watching) holdLeader(length time.Duration) {
	for end := w.now.Add(length); w.now.Before(end); w.now = w.now.Add(watchStep) {
		for host := range w.hosts {
			w.send(host, watchStep)
		}
	}
}

func TestWatchTimesWhatEndsWhileItIsStopped(t *testing.T) {
	w := watched(t, labShape.Build(), 1)
	link, began := w.drawLink(false), w.now
	w.setLoss(1, link)
	w.awaitBlame(5*time.Second, link)
	w.holdLeader(4 * time.Second)
	w.setLoss(0, link)
	ended := w.now
	w.holdLeader(4 * time.Second)
	w.run(15 * time.Second)
	w.wantBack(1, began, ended)

	began = w.now
	w.holdLeader(time.Minute) // longer than an agent waits for it
	w.disconnect(2)
	w.run(time.Second)
	w.join(2)
	ended = w.now
	w.run(2 * time.Second)
	w.wantBack(2, began, ended)
}
