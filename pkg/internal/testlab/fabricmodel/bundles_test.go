package fabricmodel

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

func TestOneSlowCableOfEightIsNamedWhereLinksAreUnnumbered(t *testing.T) {
	fabric := Clos{Pods: 1, Rails: 1, Leaves: 3, Hosts: 4, Spines: 2, SpineCables: 8}.Build()
	var total Score
	for seed := range uint64(20) {
		w := newWorld(Trial{Fabric: fabric, Seed: seed, Pattern: pattern.Cables})
		w.unnumbered = true
		w.setFaults([]*fault{{condition: condition{slowdown: 0.5}, links: w.path(nil, 0, 4, seed)[1:2]}})
		score, err := w.runLeader(context.Background())
		if err != nil {
			t.Fatal(err)
		}
		total.Add(score)
	}
	if total.Missed+total.Wrong > 0 {
		t.Error(&total)
	}
}

// Slurm's file has one link from each leaf to a root, however many spines there are.
func TestOneSlowCableUnderALinkOfTopologyConfIsNamed(t *testing.T) {
	for _, infiniBand := range []bool{true, false} {
		shape := Clos{InfiniBand: infiniBand, Pods: 1, Rails: 1, Leaves: 6, Hosts: 4, Spines: 4, SpineCables: 1}
		fabric := shape.Build()
		fabric.dumps = []string{"SwitchName=root Switches=s[0-5]\n"}
		for leaf := range shape.Leaves {
			fabric.dumps[0] += fmt.Sprintf("SwitchName=s%d Nodes=n[%d-%d]\n", leaf, 4*leaf, 4*leaf+3)
		}
		for seed := range uint64(4) {
			var log strings.Builder
			w := newWorld(Trial{Fabric: fabric, Seed: seed, Pattern: pattern.Cables, Log: &log})
			w.bridged = true
			w.conditions[w.path(nil, 0, 4+int(seed), seed)[1]].slowdown = 0.5
			if _, err := w.runLeader(context.Background()); err != nil {
				t.Fatal(err)
			}
			got := log.String()[strings.LastIndex(log.String(), "\nVerdict"):]
			if !strings.Contains(got, "one of the cables between s0 and root is slow") {
				t.Errorf("%+v, seed %d: got%s", shape, seed, got)
			}
		}
	}
}

// A dead cable also drops the answers to traces, so the way back of some dead flows is not known.
func TestADeadCableIsNamedAndNothingElse(t *testing.T) {
	shape := Clos{Pods: 3, Rails: 1, Leaves: 3, Hosts: 3, Spines: 2, SpineCables: 1, Cores: 2, CoreCables: 1}
	w := newWorld(Trial{Fabric: shape.Build(), Seed: 1, Pattern: pattern.Pairs})
	w.unnumbered = true
	bad := w.path(nil, 0, len(w.ports)-1, 1)[2]
	w.setFaults([]*fault{{condition: condition{loss: 1}, links: []int32{bad, bad ^ 1}}})
	score, err := w.runLeader(context.Background())
	if err != nil || score.Found != 1 || score.Wrong+score.Unlocated > 0 {
		t.Error(err, score.Notes)
	}
}
