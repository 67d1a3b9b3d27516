package fabricmodel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/config"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/leader"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/output"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology/dump"
)

// Trial is one run of the leader on a fabric.
type Trial struct {
	*Fabric
	Seed    uint64
	Faulty  bool
	Spray   bool // the routers spread each QP's packets over all equal paths
	Pattern pattern.Name
	Sample  int       // as --sample
	Log     io.Writer // optional; it gets the faults, the flows that met one, and ib_fabric's report
}

// A world is a fabric in the state of one trial.
type world struct {
	Trial
	faults     []*fault
	conditions []condition // of each link
	loaded     []bool      // a test's payload was sent over the link

	unnumbered    bool // a router answers from one address, whichever port the probe came in by
	bridged       bool // so a trace sees nothing
	subnetPerPort bool // so even traffic within a leaf is routed

	outliers float64 // the chance that a flow is slow for no reason in the fabric

	free, demand []float64 // of each link, while the rates are worked out
}

func newWorld(t Trial) *world {
	r, n := rand.New(rand.NewPCG(t.Seed, 0)), len(t.links)
	w := &world{
		Trial: t, conditions: make([]condition, n), loaded: make([]bool, n),
		free: make([]float64, n), demand: make([]float64, n),
		unnumbered: r.IntN(4) == 0, subnetPerPort: r.IntN(2) == 0, outliers: outlierChance,
	}
	if t.Faulty {
		w.setFaults(w.drawFaults(r))
	}
	return w
}

func (w *world) setFaults(faults []*fault) {
	w.faults = faults
	for _, x := range faults {
		for _, l := range x.links {
			w.conditions[l] = x.condition
		}
	}
}

func (w *world) String() string {
	text := fmt.Sprintf("%s, %d hosts, %d ports, %d switches", w.Pattern, len(w.hosts), len(w.ports), len(w.switches))
	if w.Sample > 0 {
		text += fmt.Sprint(", --sample ", w.Sample)
	}
	if !w.infiniBand && w.unnumbered {
		text += ", unnumbered"
	}
	if !w.infiniBand && w.subnetPerPort {
		text += ", a subnet for each port"
	}
	for _, x := range w.faults {
		text += "; " + w.describe(x)
	}
	return text
}

// logStep prints the flows of a small step, and the first few of a large one that met a fault.
func (w *world) logStep(number int, flows []flow) {
	const most = 12
	if w.Log == nil {
		return
	}
	belowRate, shown := 0, 0
	for _, f := range flows {
		if rate := f.qps[0].rate * float64(len(f.qps)); rate > 0 && rate < 0.99 {
			belowRate++
		}
	}
	fmt.Fprintf(w.Log, "step %d: %d flows, %d held back by a shared or slow link\n", number, len(flows), belowRate)
	for _, f := range flows {
		q := f.qps[0]
		slowed := slices.ContainsFunc(q.shares, func(s share) bool { return w.conditions[s.link].slowdown > 0 })
		if shown == most || len(flows) > most && !slowed && q.loss == 0 && q.ackLoss == 0 {
			continue
		}
		shown++
		fmt.Fprintf(w.Log, "  kind %d, %s>%s, labels %x %x: %.0f Gb/s, fair share %.2f, loss %.3g, of acks %.3g;",
			f.Kind, w.portName(f.from), w.portName(f.to), f.Label, f.TheirLabel,
			float64(f.figures.Messages)*float64(f.figures.Size)*8e-9/f.length.Seconds(), q.rate, q.loss, q.ackLoss)
		for _, s := range q.shares {
			if w.links[s.link].betweenSwitches() && !w.Spray {
				fmt.Fprint(w.Log, " ", w.linkName(s.link))
			}
		}
		fmt.Fprintln(w.Log)
	}
}

// roundCounter notes the number of the survey's rounds.
type roundCounter struct {
	*output.Output
	rounds int
}

func (c *roundCounter) Stepped(step *finding.Step) error {
	if step.Phase == finding.Survey {
		c.rounds = max(c.rounds, step.Round)
	}
	return c.Output.Stepped(step)
}

// Run runs the leader, and scores its verdict.
func (t Trial) Run(ctx context.Context) (Score, error) { return newWorld(t).runLeader(ctx) }

func (w *world) runLeader(ctx context.Context) (Score, error) {
	t := w.Trial
	log := cmp.Or(t.Log, io.Discard)
	fmt.Fprintln(log, w)
	options, err := t.options()
	if err != nil {
		return Score{}, err
	}
	shown, err := output.New(output.Options{}, log, log)
	if err != nil {
		return Score{}, err
	}
	a, observer := &agents{world: w}, &roundCounter{Output: shown}
	var outcome *finding.Outcome
	err = a.start()
	if err == nil {
		outcome, err = leader.Run(ctx, options, a.addresses, observer)
	}
	a.stop()
	if err := errors.Join(err, shown.Close(outcome, err)); err != nil {
		return Score{}, fmt.Errorf("%v: %w", w, err)
	}
	if len(outcome.Absent) > 0 {
		return Score{}, fmt.Errorf("%v: absent: %v", w, outcome.Absent[0])
	}
	score := w.score(outcome)
	score.MostSteps, score.MostTraffic, score.MostTraces = a.steps, a.traffic, a.traces
	if t.Pattern == pattern.Cables {
		score.MostRounds = observer.rounds
	}
	return score, nil
}

func (t Trial) options() (leader.Options, error) {
	cfg := config.Default(config.Test{Verb: config.Write, Metric: config.Bandwidth})
	cfg.Duration = 500 * time.Millisecond
	o := leader.Options{Pattern: t.Pattern, Config: &cfg}
	o.Sample, o.Hello.Run = t.Sample, fmt.Sprint("seed ", t.Seed)
	o.Hello.Patience, o.Caller.Patience = 10*time.Minute, 10*time.Minute
	if len(t.dumps) == 0 {
		return o, nil
	}
	dir, err := os.MkdirTemp("", "fabricmodel")
	if err != nil {
		return o, err
	}
	defer os.RemoveAll(dir)
	o.Topology = new(dump.Files)
	for i, text := range t.dumps {
		path := filepath.Join(dir, fmt.Sprint("dump", i))
		if err := errors.Join(os.WriteFile(path, []byte(text), 0o600), o.Topology.Read(path)); err != nil {
			return o, err
		}
	}
	return o, nil
}
