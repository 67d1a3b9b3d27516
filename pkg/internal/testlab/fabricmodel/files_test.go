package fabricmodel

import (
	"context"
	"strings"
	"testing"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

// reportOf runs a pattern on InfiniBand, with a fault on the way to the last port. hop counts the cables back from
// that port, whose own is 0.
func reportOf(t *testing.T, shape Clos, tables bool, p pattern.Name, c condition, hop int) string {
	t.Helper()
	shape.InfiniBand, shape.Pods, shape.Rails, shape.SpineCables = true, 1, 1, 1
	var log strings.Builder
	w := newWorld(Trial{Fabric: shape.Build(), Pattern: p, Log: &log})
	if !tables {
		w.dumps = w.dumps[:1]
	}
	path := w.path(nil, 0, len(w.ports)-1, 0)
	bad := path[len(path)-1-hop]
	w.conditions[bad], w.conditions[bad^1] = c, c
	if _, err := w.runLeader(context.Background()); err != nil {
		t.Fatal(err)
	}
	return log.String()[strings.LastIndex(log.String(), "\nstep "):]
}

func TestAPortAloneOnItsLeafIsNamedWithTheCableOfAllItsFlows(t *testing.T) {
	const cable = ", or the fault is in the cable from spine0-1 port 3 to leaf0-2 port 3\n"
	slow, lossy := condition{slowdown: 0.5}, condition{loss: 0.05}
	for _, c := range []struct {
		condition
		hosts, hop int
		want       string
	}{
		{lossy, 1, 1, "n2/mlx5_0 loses packets" + cable},
		{slow, 1, 1, "n2/mlx5_0 is slow when receiving" + cable},
		{slow, 1, 0, "n2/mlx5_0 is slow\n"},
		{lossy, 2, 0, "n5/mlx5_0 loses packets\n"},
	} {
		got := reportOf(t, Clos{Leaves: 3, Hosts: c.hosts, Spines: 2}, true, pattern.Pairs, c.condition, c.hop)
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got\n%s", c, got)
		}
	}
}

func TestCablesDoesNotPassWithoutLoadingOne(t *testing.T) {
	got := reportOf(t, Clos{Leaves: 3, Hosts: 3, Spines: 2}, false, pattern.Cables, condition{}, 1)
	if !strings.Contains(got, "Verdict: inconclusive") || !strings.Contains(got, "forwarding tables") {
		t.Errorf("got\n%s", got)
	}
}

func TestFlowsOverUntriedCablesAreNotTakenForCongested(t *testing.T) {
	got := reportOf(t, Clos{Leaves: 4, Hosts: 12, Spines: 4}, false, pattern.Pairs, condition{slowdown: 0.3}, 1)
	if strings.Contains(got, "no fault found") || strings.Contains(got, "Congestion:") {
		t.Errorf("got\n%s", got)
	}
}

// A ring crosses only a few of the cables, and an incast hides a slow one behind its hub.
func TestASlowCableIsNoticedWithoutTables(t *testing.T) {
	for _, p := range []pattern.Name{pattern.Ring, pattern.Incast, pattern.Cables} {
		for spines := 2; spines <= 6; spines++ {
			got := reportOf(t, Clos{Leaves: 4, Hosts: 6, Spines: spines}, false, p, condition{slowdown: 0.5}, 1)
			if !strings.Contains(got, "between the switches, not located") || strings.Contains(got, "is slow when") {
				t.Errorf("%s with %d spines: got\n%s", p, spines, got)
			}
		}
	}
}

func TestWithoutFilesAPortsVerdictSaysWhatElseItMayBe(t *testing.T) {
	for hop, want := range map[int]bool{0: false, 1: true} {
		var log strings.Builder
		shape := Clos{InfiniBand: true, Pods: 1, Rails: 1, Leaves: 5, Hosts: 1, Spines: 4, SpineCables: 1}
		w := newWorld(Trial{Fabric: shape.Build(), Pattern: pattern.Pairs, Log: &log})
		path := w.path(nil, 0, 4, 0)
		bad := path[len(path)-1-hop]
		w.dumps, w.conditions[bad].slowdown, w.conditions[bad^1].slowdown = nil, 0.5, 0.5
		_, err := w.runLeader(context.Background())
		if err != nil || strings.Contains(log.String(), "the cable into that leaf may be at fault") != want {
			t.Errorf("hop %d: %v; got\n%s", hop, err, log.String())
		}
	}
}

func TestASoundFabricPassesWithoutTables(t *testing.T) {
	for _, p := range []pattern.Name{pattern.Ring, pattern.Incast} {
		got := reportOf(t, Clos{Leaves: 4, Hosts: 6, Spines: 3}, false, p, condition{}, 1)
		if !strings.Contains(got, "no fault found") {
			t.Errorf("%s: got\n%s", p, got)
		}
	}
}

func TestWithoutTablesAPortAloneOnItsLeafIsNamedWithThatLeafsCables(t *testing.T) {
	const cables = ", or the fault is in a cable on the way to or from its leaf, leaf0-2\n"
	for _, c := range []struct {
		condition
		hosts, hop int
		want       string
	}{
		{condition{loss: 0.05}, 1, 1, "n2/mlx5_0 loses packets" + cables},
		{condition{loss: 1}, 1, 1, "n2/mlx5_0 is dead" + cables},
		{condition{slowdown: 0.5}, 1, 1, "n2/mlx5_0 is slow when receiving" + cables},
		{condition{loss: 0.05}, 2, 0, "n5/mlx5_0 loses packets\n"},
	} {
		got := reportOf(t, Clos{Leaves: 3, Hosts: c.hosts, Spines: 3}, false, pattern.Pairs, c.condition, c.hop)
		if !strings.Contains(got, c.want) {
			t.Errorf("%+v: got\n%s", c, got)
		}
	}
}
