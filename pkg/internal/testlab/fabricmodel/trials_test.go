package fabricmodel

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

var (
	trials = flag.Int("trials", 1000, "of BenchmarkGoals, with faults and without; the largest fabric has a tenth")
	first  = flag.Uint64("first", 0, "the first seed")
	replay = flag.String("replay", "", "the trial for TestReplay, such as roce-small/faulty/7")
)

// samplesVariable names a folder with dumps of real fabrics, which are other people's data and not in the project.
const samplesVariable = "FABRIC_SAMPLES"

// A scenario is a kind of fabric.
type scenario struct {
	name   string
	fabric func(seed uint64) (*Fabric, error) // nil, if it needs samples and there are none
	small  bool                               // all its pairs may be run
	spray  bool
	rarity int // it has this many times fewer trials
}

func fixed(build func() (*Fabric, error)) func(uint64) (*Fabric, error) {
	once := sync.OnceValues(build)
	return func(uint64) (*Fabric, error) { return once() }
}

func shaped(c Clos) func(uint64) (*Fabric, error) {
	return fixed(func() (*Fabric, error) { return c.Build(), nil })
}

func drawn(infiniBand bool) func(uint64) (*Fabric, error) {
	return func(seed uint64) (*Fabric, error) {
		return SmallClos(rand.New(rand.NewPCG(seed, 2)), infiniBand).Build(), nil
	}
}

func sampled(name string, read func(path string) (*Fabric, error)) func(uint64) (*Fabric, error) {
	return fixed(func() (*Fabric, error) {
		if os.Getenv(samplesVariable) == "" {
			return nil, nil
		}
		return read(filepath.Join(os.Getenv(samplesVariable), name))
	})
}

var scenarios = []scenario{
	{name: "ib-small", fabric: drawn(true), small: true},
	{name: "roce-small", fabric: drawn(false), small: true},
	{name: "roce-sprayed", fabric: drawn(false), small: true, spray: true},
	{name: "roce-64", fabric: shaped(Clos{
		Pods: 4, Rails: 2, Leaves: 2, Hosts: 8, Spines: 4, SpineCables: 2, Cores: 2, CoreCables: 2,
	})},
	{name: "ib-288", fabric: shaped(Clos{
		InfiniBand: true, Pods: 1, Rails: 1, Leaves: 16, Hosts: 18, Spines: 9, SpineCables: 2,
	})},
	{name: "ib-rails", fabric: shaped(Clos{
		InfiniBand: true, Pods: 1, Rails: 4, Leaves: 8, Hosts: 17, Spines: 9, SpineCables: 2,
		EveryNthLeafLacksOneCable: 3,
	})},
	{name: "avakas", fabric: sampled("avakas", func(dir string) (*Fabric, error) { return ReadRouted(dir, 32) })},
	{name: "ndr", fabric: sampled("ndr-dgx.ibnetdiscover", func(path string) (*Fabric, error) {
		return ReadUnrouted(path, 400, 4)
	})},
	{name: "roce-1024", rarity: 10, fabric: shaped(Clos{
		Pods: 8, Rails: 8, Leaves: 4, Hosts: 32, Spines: 32, SpineCables: 1, Cores: 4, CoreCables: 8,
	})},
}

var states = map[bool]string{true: "faulty", false: "sound"}

// trial uses the pattern cables, but for one seed in five a sample of pairs, and for one more all pairs if it may.
func (s scenario) trial(t testing.TB, faulty bool, seed uint64) Trial {
	fabric, err := s.fabric(seed)
	if err != nil {
		t.Fatal(err)
	}
	if fabric == nil {
		t.Skip(samplesVariable, "is not set")
	}
	trial := Trial{Fabric: fabric, Seed: seed, Faulty: faulty, Spray: s.spray, Pattern: pattern.Cables}
	if !faulty {
		trial.Seed += 1 << 32
	}
	switch {
	case seed%5 == 4:
		trial.Pattern, trial.Sample = pattern.Pairs, 8
	case seed%5 == 3 && s.small:
		trial.Pattern = pattern.Pairs
	}
	return trial
}

// run runs some seeds in turn, and tells of each trial that has a mistake.
func (s scenario) run(t testing.TB, faulty bool, count int, tell func(...any)) (total Score) {
	const mostNotes = 8
	for seed := *first; seed < *first+uint64(count); seed++ {
		name := fmt.Sprintf("%s/%s/%d", s.name, states[faulty], seed)
		score, err := s.trial(t, faulty, seed).Run(context.Background())
		if err != nil {
			t.Errorf("-replay %s: %v", name, err)
		}
		if len(score.Notes) > mostNotes {
			score.Notes = append(score.Notes[:mostNotes], fmt.Sprintf("and %d more", len(score.Notes)-mostNotes))
		}
		if len(score.Notes) > 0 {
			tell("-replay " + name + ": " + strings.Join(score.Notes, "\n\t"))
		}
		total.Add(score)
	}
	return total
}

// meetsGoals asks less of a small fabric, in which four faults may spoil most paths and hide each other.
func (s scenario) meetsGoals(score Score) bool {
	precision, recall := 0.99, 0.98
	if s.small {
		precision, recall = 0.9, 0.85
	}
	return score.Precision() >= precision && score.Recall() >= recall && score.FalsePasses+score.NoPasses == 0
}

func TestAFewTrials(t *testing.T) {
	for _, s := range scenarios {
		if s.rarity > 0 {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			faulty, sound := 2, 1
			if s.small {
				faulty, sound = 10, 5
			}
			score := s.run(t, true, faulty, t.Log)
			score.Add(s.run(t, false, sound, t.Log))
			if !s.meetsGoals(score) {
				t.Error(&score)
			}
		})
	}
}

// In the first, only the capacity check reaches a port whose leaf has no sound cable. In the second, a leaf is dead.
func TestNoSoundPortIsBlamedBesideOtherFaults(t *testing.T) {
	for _, trial := range []Trial{scenarios[0].trial(t, true, 10047), scenarios[1].trial(t, true, 10122)} {
		if score, err := trial.Run(context.Background()); err != nil || score.SoundPorts > 0 {
			t.Error(err, score.Notes)
		}
	}
}

// One of two unnumbered cables from a core down to a spine is dead, so no trace shows its far end.
func TestADeadCablesFarEndIsTheOnlyWayDown(t *testing.T) {
	if score, err := scenarios[3].trial(t, true, 10034).Run(context.Background()); err != nil || score.Notes != nil {
		t.Error(err, score.Notes)
	}
}

// Several unnumbered cables are dead, and the gaps of switches that have no cable in common face each other.
func TestGapsOfDifferentFaultsAreNotJoined(t *testing.T) {
	score, err := scenarios[3].trial(t, true, 20032).Run(context.Background())
	if err != nil || score.Wrong > 0 {
		t.Error(err, score.Notes)
	}
}

// A large fabric has as many slow flows by chance as this small one, which are too many to retest one by one.
func TestManyFlowsThatAreSlowByChanceFailNothing(t *testing.T) {
	shape := Clos{InfiniBand: true, Pods: 1, Rails: 1, Leaves: 16, Hosts: 18, Spines: 9, SpineCables: 2}
	w := newWorld(Trial{Fabric: shape.Build(), Pattern: pattern.Cables})
	w.outliers = 0.15
	if score, err := w.runLeader(context.Background()); err != nil || score.NoPasses > 0 {
		t.Error(err, score.Notes)
	}
}

// BenchmarkGoals runs all trials. Give it -benchtime=1x. The peak is that of the whole process so far, so it has the
// model and the agents as well as the leader.
func BenchmarkGoals(b *testing.B) {
	for _, s := range scenarios {
		for _, faulty := range []bool{true, false} {
			b.Run(s.name+"/"+states[faulty], func(b *testing.B) {
				score := s.run(b, faulty, max(*trials/max(s.rarity, 1), 1), func(line ...any) { fmt.Println(line...) })
				var usage syscall.Rusage
				_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
				fmt.Printf("%s/%s: %v; peak %d MiB\n", s.name, states[faulty], &score, usage.Maxrss>>10)
				if !s.meetsGoals(score) {
					b.Error("the goals are not met")
				}
			})
		}
	}
}

func TestReplay(t *testing.T) {
	if *replay == "" {
		t.Skip("-replay names no trial")
	}
	for _, s := range scenarios {
		for faulty, state := range states {
			var seed uint64
			if _, err := fmt.Sscanf(*replay, s.name+"/"+state+"/%d", &seed); err != nil {
				continue
			}
			trial := s.trial(t, faulty, seed)
			trial.Log = os.Stdout
			score, err := trial.Run(context.Background())
			fmt.Printf("%v\n%s\n", &score, strings.Join(score.Notes, "\n"))
			if err != nil || len(score.Notes) > 0 {
				t.Error("the trial failed:", err)
			}
			return
		}
	}
	t.Fatalf("%q is not a trial", *replay)
}
