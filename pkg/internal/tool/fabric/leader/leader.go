// Package leader runs a test of a fabric: it connects to the agents, takes them through the steps of a pattern, and
// retests what was bad. It touches no adapter, and prints nothing.
package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/config"
	"github.com/perftest-go/perftest-go/pkg/internal/output/require"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/blame"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology/dump"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology/traced"
)

// Options say what to run.
type Options struct {
	Pattern pattern.Name
	pattern.Options
	CrossRail, Probe bool
	Rules            []require.Rule
	Devices          []config.DevicePort // of -d
	Topology         *dump.Files         // nil without --topology
	Paths            int                 // of each pair in pairs; 0 for as many as the fabric needs

	Config *config.Config // of a flow; its Duration is that of a step
	Hello  protocol.Hello
	Caller protocol.Caller
}

const (
	// reachRounds gives each endpoint enough partners to tell its own fault from a partner's.
	reachRounds = 3
	// A ping ends after a few round trips, so only a slow path takes this long.
	pingLength, pingRetest = 100 * time.Millisecond, 500 * time.Millisecond
	// longestRetest caps each retest, however long -D makes the steps of the pattern.
	longestRetest = 2 * time.Second
)

type leader struct {
	Options
	observer   finding.Observer
	outcome    finding.Outcome
	agentPorts []agentPort // of each endpoint
	events     chan event
	scratch    scratch
	rules      rules
	totalRules rules

	attainable []float32 // the Gb/s that each endpoint's link and slot allow; 0 if that is not known
	capacities []capacity
	unread     []bool // a counter of the endpoint could not be read in some step

	paths        blame.Paths
	traced       *traced.Fabric // nil unless traces gave the topology
	unshared     []blame.Sample // the test's flows that had their paths to themselves
	healthyAlone []blame.Sample // those of them that loadCables found healthy
	pathsOfAPair int            // that tryFurtherLabels has tried

	failedCalls    []failedCall
	shortOfCPU     map[*agent]bool // agents whose CPU a flow has waited for
	probesShareCPU map[*agent]bool // agents whose probes had to share a CPU
}

// Run tests the agents at the addresses. The outcome is nil if the test was refused or never began, and otherwise
// has what was found, even beside an error.
func Run(ctx context.Context, o Options, addresses []Address, observer finding.Observer) (*finding.Outcome, error) {
	began := time.Now()
	l := &leader{Options: o, observer: observer, events: make(chan event, 2*len(addresses))}
	l.shortOfCPU, l.probesShareCPU = map[*agent]bool{}, map[*agent]bool{}
	listening, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	agents, absent := l.connectAll(ctx, listening, addresses)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	absent = append(absent, l.assignEndpoints(agents)...)
	l.audit(agents)
	if l.Pattern == pattern.Audit {
		return l.endAudit(agents, absent, began)
	}
	if err := cmp.Or(l.checkDevices(agents), l.check(), l.readTopology()); err != nil {
		return nil, withAbsences(err, absent)
	}
	if err := observer.Began(l.outcome.Fabric); err != nil {
		return nil, err
	}
	l.unread = make([]bool, len(l.agentPorts))
	l.findAttainable()
	err := l.test(ctx, absent)
	if errors.Is(err, errNoCables) && !l.outcome.Faulty() { // a refusal, which had to wait for the traces
		return nil, err
	}
	if err == nil && !slices.ContainsFunc(l.agentPorts, func(s agentPort) bool { return !s.lost }) {
		err = errors.New("every host is lost, so suspect what they share: " +
			"this process, its network, or the --max-duration of ib_serve")
	}
	l.tidyCulprits()
	if err == nil {
		l.coverRun()
	}
	l.outcome.Took, l.outcome.CutShort = time.Since(began), err != nil
	return &l.outcome, err
}

// check refuses a run that these endpoints cannot have.
func (l *leader) check() error {
	endpoints := l.outcome.Endpoints
	if l.Hub != "" {
		hub := slices.IndexFunc(endpoints, func(e pattern.Endpoint) bool { return e.Host == l.Hub })
		if hub < 0 { // n01 also names n01.example.com
			hub = slices.IndexFunc(endpoints, func(e pattern.Endpoint) bool {
				return strings.HasPrefix(e.Host, l.Hub+".")
			})
		}
		if hub < 0 {
			return fmt.Errorf("--hub %s is not among the hosts", l.Hub)
		}
		l.Hub = endpoints[hub].Host
	}
	if len(endpoints) < 2 {
		return errors.New("there are no two endpoints to test between")
	}
	name, options := l.Pattern, l.Options.Options
	if name == pattern.Cables { // whose rounds are not known yet, but are few
		name, options = pattern.Pairs, pattern.Options{Sample: 1}
	}
	plan, err := pattern.New(name, endpoints, options)
	if err != nil {
		return err
	}
	least := time.Duration(plan.Rounds*len(plan.Round(0))) * l.Config.Duration
	for _, s := range l.agentPorts {
		if s.Longest > 0 && least > s.Longest {
			return fmt.Errorf("the run takes over %v, and on %s the server allows %v (--max-duration); "+
				"lower -D, or give pairs --sample", least, s.name, s.Longest)
		}
	}
	return l.prepareRules()
}

func withAbsences(err error, absent []finding.Absence) error {
	const mostNamed = 10
	for _, a := range absent[:min(len(absent), mostNamed)] {
		err = fmt.Errorf("%w\n  %s: %s", err, a.Name, a.Reason)
	}
	if more := len(absent) - mostNamed; more > 0 {
		err = fmt.Errorf("%w\n  and %d more", err, more)
	}
	return err
}

func (l *leader) test(ctx context.Context, absent []finding.Absence) error {
	o := &l.outcome
	o.Reach.Survey = blame.Survey{Endpoints: o.Endpoints, Latency: true}
	o.Survey.Survey = blame.Survey{Endpoints: o.Endpoints, Latency: l.Config.Metric == config.Latency}
	o.Paths.Survey, o.Labelled.Survey = o.Survey.Survey, o.Survey.Survey
	for _, a := range absent {
		if err := l.noteAbsence(a); err != nil {
			return err
		}
	}
	phases := []func(context.Context) error{
		l.discover, l.reach, l.loadCables, l.surveyAndJudge, l.tryFurtherLabels, l.checkCapacities,
		l.trySmallMessages,
	}
	for _, phase := range phases {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *leader) surveyAndJudge(ctx context.Context) error {
	if l.Pattern == pattern.Cables { // loadCables has done both
		return nil
	}
	err := l.survey(ctx)
	l.applyMedianRules()
	if err != nil {
		return err
	}
	return l.judgeTest(ctx, &l.outcome.Survey, finding.Retest)
}

// judgeTest reaches a verdict on flows that had the test's traffic.
func (l *leader) judgeTest(ctx context.Context, judged *finding.Judged, phase finding.Phase) error {
	t := task{phase: phase, kind: protocol.Test, length: min(l.Config.Duration, longestRetest)}
	judged.Paths = l.paths
	judged.Unshared = &l.unshared
	return l.judge(ctx, judged, t, l.retestLongerIfDead(ctx, t))
}

// retestLongerIfDead returns a retest that runs a dead flow once more, for the longest time. A short step may end
// before a healthy flow's first completion.
func (l *leader) retestLongerIfDead(ctx context.Context, t task) blame.Retest {
	longest := t
	longest.length = longestRetest
	return func(flow pattern.Flow) (blame.Sample, error) {
		sample, err := l.retest(ctx, t, flow)
		if err != nil || !sample.Dead || t == longest {
			return sample, err
		}
		return l.retest(ctx, longest, flow)
	}
}

func (l *leader) noteAbsence(a finding.Absence) error {
	l.outcome.Absent = append(l.outcome.Absent, a)
	return l.observer.Absent(a)
}

// reach finds the dead endpoints with a quick pass. In the survey, each of them would make every round wait for its
// timeout.
func (l *leader) reach(ctx context.Context) error {
	judged := &l.outcome.Reach
	plan, err := pattern.New(pattern.Pairs, judged.Endpoints, pattern.Options{Sample: reachRounds})
	if err != nil {
		return err
	}
	for round := range plan.Rounds {
		t := task{phase: finding.Reach, round: round + 1, rounds: plan.Rounds, kind: protocol.Ping, length: pingLength}
		step, err := l.step(ctx, t, slices.Concat(plan.Round(round)...), nil)
		if err = l.keep(judged, step, err); err != nil {
			return err
		}
	}
	if len(judged.Samples) == 0 && len(l.failedCalls) > 0 {
		first := l.failedCalls[0]
		return fmt.Errorf("no host reaches another: %w", first.describe(first.client.name, first.server.name))
	}
	if err := l.loseUncallable(); err != nil {
		return err
	}
	pings := slices.Clone(judged.Samples) // they are too light to slow each other down
	judged.Paths = l.paths
	judged.Unshared = &pings
	t := task{phase: finding.ReachRetest, kind: protocol.Ping, length: pingRetest}
	return l.judge(ctx, judged, t, func(flow pattern.Flow) (blame.Sample, error) { return l.retest(ctx, t, flow) })
}

func (l *leader) survey(ctx context.Context) error {
	liveEndpoints := l.liveEndpoints()
	plan, err := pattern.New(l.Pattern, liveEndpoints, l.Options.Options)
	if err != nil { // check has planned it for all endpoints, so the dead ones are the cause
		l.observer.Warn(fmt.Sprintf("%s is left out: too few of its endpoints are alive", l.Pattern))
		return nil //nolint:nilerr // the verdict has the cause
	}
	run := l.probedStep
	if l.Pattern == pattern.Pairs {
		run = l.stepOfPairs
	}
	judged := &l.outcome.Survey
	judged.Samples = make([]blame.Sample, 0, plan.Flows)
	l.rules.reserve(plan.Flows)
	for round := range plan.Rounds {
		for _, flows := range plan.Round(round) {
			t := task{
				phase: finding.Survey, round: round + 1, rounds: plan.Rounds,
				kind: protocol.Test, length: l.Config.Duration, shared: l.Pattern != pattern.Pairs,
			}
			step, err := run(ctx, t, flows)
			if err = l.keep(judged, step, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// liveEndpoints returns the endpoints to plan the survey for. Each that is dead or lost gets a rail of its own, which
// leaves it without a partner and keeps the IDs of the others.
func (l *leader) liveEndpoints() []pattern.Endpoint {
	endpoints := slices.Clone(l.outcome.Endpoints)
	deadRails := map[int]bool{}
	for _, c := range slices.Concat(l.outcome.Reach.Culprits, l.outcome.Paths.Culprits) {
		switch {
		case c.Fault != blame.Dead, c.Scope == blame.Link:
		case c.Scope == blame.Rail:
			deadRails[endpoints[c.Endpoints[0]].Rail] = true
		default:
			for _, id := range c.Endpoints {
				endpoints[id].Rail = -1 - int(id)
			}
		}
	}
	for id, e := range endpoints {
		if deadRails[e.Rail] || l.agentPorts[id].lost {
			endpoints[id].Rail = -1 - id
		}
	}
	return endpoints
}

// keep adds a step to a survey and tells the observer. It takes the error of leader.step, since a step that was cut
// short has both figures and an error.
func (l *leader) keep(judged *finding.Judged, step *finding.Step, err error) error {
	if step == nil {
		return err
	}
	for i := range step.Flows {
		flow := &step.Flows[i]
		sample := sampleOf(flow, step.Phase)
		if step.Phase == finding.Survey {
			sample.Missed = l.applyRules(flow)
		}
		judged.Samples = append(judged.Samples, sample)
	}
	if step.Phase == finding.Survey && err == nil {
		l.applyTotalRules(step)
	}
	return errors.Join(err, l.observer.Stepped(step))
}

var errLostInRetest = errors.New("an agent was lost in a retest")

// judge reaches a verdict on a survey. It leaves out the flows of lost agents, which cannot be retested, and starts
// again if an agent is lost during a retest.
func (l *leader) judge(ctx context.Context, judged *finding.Judged, t task, retest blame.Retest) error {
	judged.Together = func(flows []pattern.Flow) ([]blame.Sample, error) { return l.retestTogether(ctx, t, flows) }
	err := l.traceBadFlows(ctx, &judged.Survey)
	for err == nil || errors.Is(err, errLostInRetest) {
		for id, s := range l.agentPorts {
			if s.lost && l.paths.Fabric != nil {
				l.paths.Fabric.Exclude(pattern.ID(id))
			}
		}
		judged.Samples = slices.DeleteFunc(judged.Samples, func(s blame.Sample) bool { return l.lost(s.Flow) })
		// The flows of a cable that has been located count as explained from then on, so it would not be found again.
		located := slices.DeleteFunc(judged.Culprits, func(c blame.Culprit) bool { return !c.IsLocated() })
		judged.Culprits = located
		judged.Usable = l.usable()
		judged.Verdict, err = judged.Blame(retest)
		judged.Culprits = append(located, judged.Culprits...)
		if err == nil {
			break
		}
	}
	return err
}

// retestTogether runs flows at once, for the longest time.
func (l *leader) retestTogether(ctx context.Context, t task, flows []pattern.Flow) (samples []blame.Sample, _ error) {
	if len(flows) == 0 {
		return nil, nil
	}
	if t.kind.IsTest() {
		t.length = longestRetest
	}
	step, err := l.step(ctx, t, flows, nil)
	if err != nil {
		return nil, err
	}
	for i := range step.Flows {
		samples = append(samples, sampleOf(&step.Flows[i], t.phase))
	}
	return samples, l.observer.Stepped(step)
}

func (l *leader) retest(ctx context.Context, t task, flow pattern.Flow) (blame.Sample, error) {
	if err := l.traceBothWays(ctx, flow); err != nil {
		return blame.Sample{}, err
	}
	step, err := l.step(ctx, t, []pattern.Flow{flow}, nil)
	if err == nil && t.kind.IsTest() {
		step, err = l.repeatLimited(ctx, t, step)
	}
	switch {
	case err != nil:
		return blame.Sample{}, err
	case len(step.Flows) == 0:
		return blame.Sample{}, errLostInRetest
	}
	alone := &step.Flows[0]
	sample := sampleOf(alone, t.phase)
	sample.Missed = t.kind == protocol.Test && l.missesAlone(alone)
	return sample, l.observer.Stepped(step)
}
