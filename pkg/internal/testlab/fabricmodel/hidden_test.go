package fabricmodel

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

// This file is of fabrics whose files leave some cables or paths out.

// underOneRoot returns a fabric with a topology.conf that has all leaves, or else all pods, under one switch.
func underOneRoot(shape Clos, pods bool) *Fabric {
	fabric, leaves := shape.Build(), shape.Pods*shape.Leaves
	text := fmt.Sprintf("SwitchName=root Switches=s[0-%d]\n", leaves-1)
	if pods {
		text = fmt.Sprintf("SwitchName=root Switches=p[0-%d]\n", shape.Pods-1)
		for p := range shape.Pods {
			text += fmt.Sprintf("SwitchName=p%d Switches=s[%d-%d]\n", p, p*shape.Leaves, (p+1)*shape.Leaves-1)
		}
	}
	for leaf := range leaves {
		text += fmt.Sprintf("SwitchName=s%d Nodes=n[%d-%d]\n", leaf, leaf*shape.Hosts, (leaf+1)*shape.Hosts-1)
	}
	fabric.dumps = []string{text}
	return fabric
}

// verdictOf runs a pattern without traces, and with a condition on both directions of some cables.
func verdictOf(t *testing.T, fabric *Fabric, p pattern.Name, c condition, links ...int32) (string, Score) {
	t.Helper()
	var log strings.Builder
	w := newWorld(Trial{Fabric: fabric, Seed: 1, Pattern: p, Log: &log})
	w.bridged = true
	for _, l := range links {
		w.conditions[l], w.conditions[l^1] = c, c
	}
	score, err := w.runLeader(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	return log.String()[strings.LastIndex(log.String(), "\nVerdict"):], score
}

func TestTheManyFlowsOverASlowBundleDoNotSetTheStandard(t *testing.T) {
	fabric := underOneRoot(Clos{Pods: 1, Rails: 1, Leaves: 2, Hosts: 4, Spines: 1, SpineCables: 1}, false)
	for _, p := range []pattern.Name{pattern.Cables, pattern.Incast} {
		got, _ := verdictOf(t, fabric, p, condition{slowdown: 0.5}, fabric.path(nil, 0, 7, 0)[1])
		if !strings.Contains(got, "the cable between s0 and root") {
			t.Errorf("%s: got%s", p, got)
		}
	}
}

func TestBundlesThatNoFlowTellsApartAreNotSearched(t *testing.T) {
	fabric := underOneRoot(Clos{Pods: 1, Rails: 1, Leaves: 2, Hosts: 4, Spines: 2, SpineCables: 1}, false)
	got, score := verdictOf(t, fabric, pattern.Cables, condition{loss: 0.05}, fabric.path(nil, 0, 7, 0)[1])
	if !strings.Contains(got, "not located") || score.MostSteps > 300 {
		t.Errorf("%d steps, and%s", score.MostSteps, got)
	}
}

var threeTiers = Clos{Pods: 4, Rails: 1, Leaves: 4, Hosts: 20, Spines: 2, SpineCables: 1, Cores: 2, CoreCables: 1}

func TestFlowsThatShareCablesWhichTheFileOmitsFailNothing(t *testing.T) {
	got, _ := verdictOf(t, underOneRoot(threeTiers, false), pattern.Cables, condition{})
	if !strings.Contains(got, "no fault found") {
		t.Errorf("got%s", got)
	}
}

func TestTheBundlesOfLeavesDoNotWaitForTheirPods(t *testing.T) {
	got, score := verdictOf(t, underOneRoot(threeTiers, true), pattern.Cables, condition{})
	if !strings.Contains(got, "no fault found") || score.MostRounds > 80 {
		t.Errorf("%d rounds, and%s", score.MostRounds, got)
	}
}

func TestCablesThatAreAllSlowerThanPortsPassWithoutTables(t *testing.T) {
	fabric := Clos{InfiniBand: true, Pods: 1, Rails: 1, Leaves: 4, Hosts: 4, Spines: 3, SpineCables: 1}.Build()
	fabric.dumps = fabric.dumps[:1]
	var cables []int32
	for id, l := range fabric.links {
		if l.betweenSwitches() {
			cables = append(cables, int32(id))
		}
	}
	got, _ := verdictOf(t, fabric, pattern.Incast, condition{slowdown: 0.5}, cables...)
	if !strings.Contains(got, "no fault found") {
		t.Errorf("got%s", got)
	}
}

func TestAHostAloneOnItsLeafIsNamedWithTheCableOfAllItsPorts(t *testing.T) {
	fabric := &Fabric{gbps: 400, infiniBand: true}
	spine := fabric.addSwitch("spine")
	for host := range 4 {
		leaf := fabric.addSwitch("leaf%d", host)
		for range 2 {
			n := len(fabric.ports) + 1
			fabric.addPort(host, leaf, fabric.freePort(leaf), 0x100000+uint64(n), n)
		}
		fabric.cable(leaf, spine, 1)
	}
	fabric.findShortestWays()
	fabric.computeTables()
	conf := "SwitchName=root Switches=s[0-3]\n"
	for host := range 4 {
		conf += fmt.Sprintf("SwitchName=s%d Nodes=n%[1]d\n", host)
	}
	fabric.dumps = []string{conf}
	got, _ := verdictOf(t, fabric, pattern.Pairs, condition{loss: 1}, fabric.path(nil, 0, 2, 0)[1])
	if !strings.Contains(got, "n0 is dead, or the fault is in") {
		t.Errorf("got%s", got)
	}
}

// The leaf has only one cable, so other flow labels do not avoid it.
func TestAPortAloneOnItsLeafIsDoubtedUnderSeveralSpinesOfTopologyConf(t *testing.T) {
	fabric := underOneRoot(Clos{Pods: 1, Rails: 1, Leaves: 5, Hosts: 1, Spines: 1, SpineCables: 1}, false)
	fabric.dumps[0] += "SwitchName=other Switches=s[0-4]\n"
	got, _ := verdictOf(t, fabric, pattern.Pairs, condition{loss: 0.05}, fabric.path(nil, 0, 4, 0)[1])
	if !strings.Contains(got, "n0/mlx5_0 loses packets, or the fault is in") {
		t.Errorf("got%s", got)
	}
}
