package leader

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/config"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/blame"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// This file tries the paths that a pattern may miss, or may load only while other flows share them.

var errNoCables = errors.New("no cable between switches is known, so cables has none to load; " +
	"give --topology the files of ibnetdiscover and dump_fts, or run pairs")

func (l *leader) knowsCables() bool { return l.paths.Fabric != nil && len(l.outcome.Map.Cables) > 0 }

// samplesCables reports whether flows cannot be aimed at each known cable, so that many are sent in the hope of
// crossing them all.
func (l *leader) samplesCables() bool {
	return l.knowsCables() && (l.outcome.Map.Bundled || l.paths.Fabric.LacksRoutes())
}

// mostPasses limits how often the cables are planned anew. A bad cable spoils the flows of the others on its paths,
// so those need another pass, on paths that avoid it.
const mostPasses = 4

const sprayedRounds = 8

// loadCables gives each cable and each port a flow that has its path to itself, and blames those that are bad. The
// first pass is the survey of the pattern cables.
func (l *leader) loadCables(ctx context.Context) error {
	switch sprayed := l.traced != nil && l.traced.Sprayed(); {
	case l.knowsCables():
	case l.Pattern != pattern.Cables:
		return nil
	case sprayed: // any flow between two leaves then loads all their cables
		l.observer.Warn("the switches spread a flow over several paths, so cables runs a sample of pairs")
		l.Pattern, l.Sample = pattern.Pairs, sprayedRounds
		return nil
	default:
		return errNoCables
	}
	o, fabric := &l.outcome, l.paths.Fabric
	manyBetweenLeaves := l.samplesCables()
	for pass := range mostPasses {
		for id, healthy := range l.unblamed() {
			if !healthy {
				fabric.Exclude(pattern.ID(id))
			}
		}
		steps := fabric.Plan()
		if pass == 0 && manyBetweenLeaves {
			steps = append(steps, fabric.PlanUnrouted()...)
			steps = append(steps, fabric.PlanWithinLeaves(steps)...)
		}
		if len(steps) == 0 {
			break
		}
		t, judged := task{phase: finding.Cables, length: min(l.Config.Duration, longestRetest)}, &o.Paths
		if pass == 0 && l.Pattern == pattern.Cables {
			t, judged = task{phase: finding.Survey, length: l.Config.Duration}, &o.Survey
		}
		judged.UsualWithinLeaves = manyBetweenLeaves
		blamed := len(o.Culprits())
		if err := l.loadPass(ctx, t, judged, steps); err != nil {
			return err
		}
		if pass > 0 && len(o.Culprits()) == blamed {
			break
		}
	}
	unsettled := func(c finding.Cable) bool { return c.State == locate.Tried }
	l.paths.AllCablesTried = !slices.ContainsFunc(l.cables(), unsettled)
	return nil
}

// loadPass runs and judges the steps of one pass. They are compared with the healthy flows of the earlier passes.
func (l *leader) loadPass(ctx context.Context, t task, judged *finding.Judged, steps []pattern.Step) error {
	earlier, noted := judged.Culprits, len(l.unshared)
	defer func() { judged.Culprits = append(earlier, judged.Culprits...) }()
	judged.Culprits, judged.Samples = nil, slices.Clone(l.healthyAlone)
	if err := l.runSteps(ctx, t, judged, steps); err != nil {
		return err
	}
	if t.phase == finding.Survey {
		l.applyMedianRules()
	}
	judged.Paths = l.paths
	if l.paths.OverCables == nil {
		l.paths.OverCables = judged.UsualOverCables()
		judged.OverCables = l.paths.OverCables
	}
	recovered, err := l.repeatSlowFlows(ctx, judged)
	if err != nil {
		return err
	}
	l.unshared = append(l.unshared, judged.Samples[len(l.healthyAlone):]...)
	err = l.judgeTest(ctx, judged, finding.Retest)
	judged.Cleared += recovered
	for _, sample := range l.unshared[noted:] {
		healthy := judged.FaultOf(sample, judged.UsualOfRail[judged.Endpoints[sample.From].Rail]) == blame.Healthy
		l.paths.Fabric.Note(sample.Flow, healthy)
		if healthy {
			l.healthyAlone = append(l.healthyAlone, sample)
		}
	}
	return err
}

// repeatSlowFlows retests the slow flows of a pass side by side, if they are too many to retest one by one. Among
// thousands of flows, that many are slow by chance. Those that are healthy now get their new figure, and are counted.
func (l *leader) repeatSlowFlows(ctx context.Context, judged *finding.Judged) (recovered int, _ error) {
	usual := judged.Usual()
	faultOf := func(s blame.Sample) blame.Fault { return judged.FaultOf(s, usual[judged.Endpoints[s.From].Rail]) }
	var slow []pattern.Flow
	at := map[pattern.Flow]int{}
	for i := len(l.healthyAlone); i < len(judged.Samples); i++ {
		if sample := judged.Samples[i]; faultOf(sample) == blame.Slow && !sample.Missed {
			slow, at[sample.Flow] = append(slow, sample.Flow), i
		}
	}
	fabric, left := l.paths.Fabric, mostRepeatSteps
	if fabric.HidesCables() {
		left = mostThinnedSteps
	}
	t := task{phase: finding.Retest, length: min(l.Config.Duration, longestRetest)}
	for width := len(slow); len(slow) > blame.MaxRetested/2 && width > 0 && left > 0; {
		var again finding.Judged
		steps := thinned(fabric.Apart(slow, left), width, left)
		err := l.runSteps(ctx, t, &again, steps)
		for _, sample := range again.Samples {
			if faultOf(sample) == blame.Healthy {
				judged.Samples[at[sample.Flow]] = sample
				recovered++
			}
		}
		if err != nil || !fabric.HidesCables() {
			return recovered, err
		}
		slow = slices.DeleteFunc(slow, func(flow pattern.Flow) bool {
			return faultOf(judged.Samples[at[flow]]) != blame.Slow
		})
		width, left = len(steps[0])/2, left-len(steps)
	}
	return recovered, nil
}

const (
	// mostRepeatSteps bounds repeatSlowFlows. Flows that need more have a part in common, whose retests settle them.
	mostRepeatSteps = 8

	// Flows may also be slow because they share a cable that the map does not show. Those are repeated in ever
	// smaller steps, up to so many.
	mostThinnedSteps = 256
)

// thinned splits steps so that none has more than width flows, and returns the first few.
func thinned(steps []pattern.Step, width, most int) (thin []pattern.Step) {
	for _, step := range steps {
		parts := make([]pattern.Step, (len(step)+width-1)/width)
		for i, flow := range step { // neighbours in a step are the likeliest to share a cable
			parts[i%len(parts)] = append(parts[i%len(parts)], flow)
		}
		thin = append(thin, parts...)
	}
	return thin[:min(len(thin), most)]
}

// runSteps runs steps in which no two flows share a port.
func (l *leader) runSteps(ctx context.Context, t task, judged *finding.Judged, steps []pattern.Step) error {
	t.kind, t.rounds = protocol.Test, len(steps)
	for i, flows := range steps {
		t.round = i + 1
		step, err := l.stepOfPairs(ctx, t, flows)
		if err = l.keep(judged, step, err); err != nil {
			return err
		}
	}
	return nil
}

// cables returns what is known of each cable so far.
func (l *leader) cables() []finding.Cable {
	cables := make([]finding.Cable, len(l.outcome.Map.Cables))
	for id := range cables {
		cables[id].State = l.paths.Fabric.StateOf(topology.CableID(id))
	}
	var path []topology.CableID
	for i := 0; i < len(l.unshared) && l.Config.Metric == config.Bandwidth; i++ {
		path, _ = l.paths.Fabric.Path(path[:0], l.unshared[i].Flow)
		for _, id := range path {
			cables[id].Gbps = max(cables[id].Gbps, l.unshared[i].Figure)
		}
	}
	return cables
}

// By default, each pair of a small fabric gets up to mostPaths paths, until each port has had enoughFlows each way. In
// a larger one, the pairs between two leaves are many already, and each has a label of its own.
const mostPaths, enoughFlows = 4, 12

// tryFurtherLabels repeats pairs with other flow labels, where those may choose among paths that no trace shows.
func (l *leader) tryFurtherLabels(ctx context.Context) error {
	endpoints := l.liveEndpoints()
	for id, healthy := range l.unblamed() {
		if !healthy || !l.paths.Labels.Chosen(pattern.ID(id)) {
			endpoints[id].Rail = -1 - id // which leaves it without a partner
		}
	}
	plan, err := pattern.New(pattern.Pairs, endpoints, l.Options.Options)
	if err != nil || l.Pattern != pattern.Pairs {
		return nil //nolint:nilerr // no two ports take labels
	}
	paths := l.Paths
	if paths == 0 && l.traced == nil {
		paths = min(mostPaths, (enoughFlows+plan.Rounds-1)/plan.Rounds)
	}
	if paths > pattern.MaxFlows/plan.Flows {
		return fmt.Errorf("--paths=%d makes over %d flows; give --sample too", paths, pattern.MaxFlows)
	}
	judged := &l.outcome.Labelled
	t := task{phase: finding.Labels, kind: protocol.Test, length: l.Config.Duration, rounds: (paths - 1) * plan.Rounds}
	for t.round < t.rounds {
		path, steps := uint8(1+t.round/plan.Rounds), plan.Round(t.round%plan.Rounds)
		t.round++
		for _, flows := range steps {
			for i := range flows {
				flows[i].Path, flows[i].AckPath = path, path
			}
			step, err := l.stepOfPairs(ctx, t, flows)
			if err = l.keep(judged, step, err); err != nil {
				return err
			}
		}
	}
	l.pathsOfAPair = max(paths, 1)
	return l.judgeTest(ctx, judged, finding.Retest)
}

// tidyCulprits drops the links and the ports that a cable or a leaf has explained since, and names the two directions
// of a cable as one.
func (l *leader) tidyCulprits() {
	if l.paths.Fabric == nil {
		return
	}
	var lists []*[]blame.Culprit
	all := l.outcome.Culprits()
	switches := slices.DeleteFunc(slices.Clone(all), func(c blame.Culprit) bool { return c.Scope != blame.Switch })
	for _, judged := range l.outcome.Phases() {
		judged.Culprits = slices.DeleteFunc(judged.Culprits, func(c blame.Culprit) bool {
			if c.Scope == blame.Endpoint {
				return slices.ContainsFunc(switches, func(s blame.Culprit) bool {
					return s.Switch == l.outcome.Map.Leaves[c.Endpoints[0]] && s.Fault <= c.Fault
				})
			}
			return c.Scope == blame.Link && len(c.Alone) > 0 &&
				(judged.CrossesBlamedPart(c.Alone[0].Flow) || l.traced != nil && l.paths.HiddenByDeadCable(c, all))
		})
		judged.Culprits = blame.MergeSilentSwitches(l.outcome.Map, judged.Culprits)
		lists = append(lists, &judged.Culprits)
	}
	blame.MergeCables(l.outcome.Map, lists)
}
