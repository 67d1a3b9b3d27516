package blame

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

// A flaw changes the flows whose "FROM>TO" contains one of some texts.
type flaw struct {
	where string // the texts, between spaces
	apply func(s *Sample, alone bool)
}

func dead(s *Sample, _ bool)    { s.Dead, s.Figure = true, 0 }
func lossy(s *Sample, _ bool)   { s.Errors, s.Figure = 40, s.Figure*0.98 }
func slow(s *Sample, _ bool)    { s.Figure /= 2 }
func late(s *Sample, _ bool)    { s.Figure *= 4 }
func missed(s *Sample, _ bool)  { s.Missed = true }
func starved(s *Sample, _ bool) { s.Figure, s.CPUWait = s.Figure/2, 50 }
func congested(s *Sample, alone bool) {
	if !alone {
		s.Figure, s.Errors = s.Figure/3, 5
	}
}

type scenario struct {
	name         pattern.Name
	hosts, rails int
	sample       int
	latency      bool
	flaws        []flaw
}

func (c scenario) blame(t *testing.T) (*Survey, Verdict, int) {
	t.Helper()
	survey, noise := &Survey{Latency: c.latency}, rand.New(rand.NewPCG(1, 2))
	for host := range c.hosts {
		for rail := range c.rails {
			e := pattern.Endpoint{Host: fmt.Sprintf("n%02d", host), Device: fmt.Sprint("d", rail), Rail: rail}
			survey.Endpoints = append(survey.Endpoints, e)
		}
	}
	measure := func(flow pattern.Flow, alone bool) Sample {
		sample := Sample{Flow: flow, Figure: 95 + 10*noise.Float32()}
		name := fmt.Sprintf("%v>%v", survey.Endpoints[flow.From], survey.Endpoints[flow.To])
		for _, f := range c.flaws {
			inName := func(part string) bool { return strings.Contains(name, part) }
			if slices.ContainsFunc(strings.Fields(f.where), inName) {
				f.apply(&sample, alone)
			}
		}
		return sample
	}
	plan, err := pattern.New(c.name, survey.Endpoints, pattern.Options{Sample: c.sample})
	if err != nil {
		t.Fatal(err)
	}
	for round := range plan.Rounds {
		for _, flow := range slices.Concat(plan.Round(round)...) {
			survey.Samples = append(survey.Samples, measure(flow, false))
		}
	}
	retests := 0
	verdict, err := survey.Blame(func(flow pattern.Flow) (Sample, error) {
		retests++
		return measure(flow, true), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return survey, verdict, retests
}

func pairs(hosts, rails int, flaws ...flaw) scenario {
	return scenario{name: pattern.Pairs, hosts: hosts, rails: rails, flaws: flaws}
}

func summaries(survey *Survey, verdict Verdict) string {
	var all []string
	for _, culprit := range verdict.Culprits {
		all = append(all, survey.Summary(culprit))
	}
	return strings.Join(all, "; ")
}

func TestTheFewestPartsAreNamed(t *testing.T) {
	sparse := func(name pattern.Name, flaws ...flaw) scenario {
		return scenario{name: name, hosts: 8, rails: 1, flaws: flaws}
	}
	for _, c := range []struct {
		scenario
		want string
	}{
		{pairs(16, 2), ""},
		{pairs(4, 1, flaw{"n02", dead}), "n02/d0 is dead"},
		{pairs(4, 1, flaw{"n02", lossy}), "n02/d0 loses packets"},
		{pairs(4, 1, flaw{"n02/d0>", lossy}), "n02/d0 loses packets when sending"},
		{pairs(4, 1, flaw{"n02/d0>", lossy}, flaw{">n02/d0", starved}), "n02/d0 loses packets"},
		{pairs(3, 1, flaw{"n02", slow}), "n02/d0 is slow"},
		{pairs(4, 1, flaw{"n02/d0>", slow}), "n02/d0 is slow when sending"},
		{pairs(4, 2, flaw{">n02/d1", missed}), "n02/d1 misses --require when receiving"},
		{pairs(4, 1, flaw{"n01 n03", dead}), "n01/d0 is dead; n03/d0 is dead"},
		{pairs(5, 1, flaw{"n00", slow}, flaw{"n01", lossy}, flaw{"n04", dead}),
			"n04/d0 is dead; n01/d0 loses packets; n00/d0 is slow"},
		{pairs(4, 1, flaw{"n01 n03", slow}), "n01/d0 is slow; n03/d0 is slow"},
		{pairs(8, 1, flaw{"n04 n05 n06 n07", slow}),
			"n04/d0 is slow; n05/d0 is slow; n06/d0 is slow; n07/d0 is slow"},
		{pairs(8, 4, flaw{"n05", slow}), "n05 is slow"},
		{pairs(8, 1, flaw{"n01/d0>n06", slow}), "the path from n01/d0 to n06/d0 is slow" + notLocated},
		{pairs(8, 1, flaw{"n01/d0>n06 n06/d0>n01", dead}), "the path between n01/d0 and n06/d0 is dead" + notLocated},
		{pairs(2, 1, flaw{"n01", dead}), "the path between n00/d0 and n01/d0 is dead"},
		{pairs(8, 2, flaw{"d1", missed}), "the whole rail of n07/d1 misses --require"},
		{pairs(8, 2, flaw{"d1", slow}), "the whole rail of n07/d1 is slow"},
		{pairs(2, 2, flaw{"d1", slow}), "the path between n00/d1 and n01/d1 is slow"},
		{pairs(4, 1, flaw{"n02", starved}), ""},
		{pairs(4, 1, flaw{">", starved}, flaw{"n02", slow}, flaw{"n02", slow}), "n02/d0 is slow"},
		{pairs(8, 1, flaw{"n03 n01/d0>n06", congested}), ""},
		{pairs(8, 1, flaw{">", congested}, flaw{"n07", slow}), "n07/d0 is slow"},
		{pairs(8, 1, flaw{">", congested}, flaw{"n00", slow}), "n00/d0 is slow"},
		{pairs(8, 1, flaw{"n03", congested}, flaw{"n03", slow}), "n03/d0 is slow"},
		{scenario{name: pattern.Pairs, hosts: 4, rails: 1, latency: true, flaws: []flaw{{"n02", late}}},
			"n02/d0 is slow"},
		{scenario{name: pattern.Pairs, hosts: 64, rails: 1, sample: 3, flaws: []flaw{{"n40", slow}}},
			"n40/d0 is slow"},
		{sparse(pattern.Ring, flaw{"n01 n03", slow}), "n01/d0 is slow; n03/d0 is slow"},
		{sparse(pattern.Ring, flaw{">n03", slow}), "n03/d0 is slow when receiving"},
		{sparse(pattern.Ring, flaw{">", congested}, flaw{"n03", lossy}, flaw{"n03", slow}), "n03/d0 loses packets"},
		{sparse(pattern.Bisection, flaw{"n06", lossy}), "n06/d0 loses packets"},
		{sparse(pattern.Incast, flaw{"n00", dead}), "n00/d0 is dead"},
		{sparse(pattern.Incast, flaw{"n04", slow}), "n04/d0 is slow when sending"},
		{sparse(pattern.Incast, flaw{">", congested}), ""},
	} {
		survey, verdict, _ := c.blame(t)
		if got := summaries(survey, verdict); got != c.want {
			t.Errorf("%s of %d hosts, flawed at %v:\n got %q\nwant %q", c.name, c.hosts, c.flaws, got, c.want)
		}
	}
}

func TestEvidence(t *testing.T) {
	exactly := func(s *Sample, _ bool) { s.Figure = 100 }
	survey, verdict, _ := pairs(3, 1, flaw{">", exactly}, flaw{"n02/d0>", lossy}).blame(t)
	const want = "2 of 2 flows: 98 Gb/s with 80 retransmissions or losses, where 100 Gb/s is usual; alone: " +
		"n02/d0 to n01/d0 98 Gb/s with 40 retransmissions or losses, " +
		"n02/d0 to n00/d0 98 Gb/s with 40 retransmissions or losses"
	if got := survey.Evidence(verdict.Culprits[0], ""); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAFabricThatHasSlowedSinceIsNoEvidence(t *testing.T) {
	busyNow := func(s *Sample, alone bool) {
		if alone {
			s.Figure /= 2
		}
	}
	_, verdict, _ := pairs(8, 1, flaw{"n03", congested}, flaw{">", busyNow}).blame(t)
	if len(verdict.Culprits) > 0 || verdict.Cleared != 14 {
		t.Errorf("%+v", verdict)
	}
}

func TestRetestsAreBoundedAndEveryOutlierIsCounted(t *testing.T) {
	outliers := 0
	scattered := func(s *Sample, alone bool) {
		if !alone && (s.From*7+s.To)%10 == 0 {
			s.Figure, outliers = s.Figure/2, outliers+1
		}
	}
	_, verdict, retests := pairs(200, 1, flaw{">", scattered}).blame(t)
	if len(verdict.Culprits) > 0 || verdict.Cleared+verdict.Untested != outliers || retests > 3*MaxRetested {
		t.Errorf("of %d outliers, after %d retests: %+v", outliers, retests, verdict)
	}
}

// Where flows are hashed onto the links between switches, most may collide with another of their round.
func TestCollisionsBlameNoEndpointBeyondThoseRetested(t *testing.T) {
	chance := rand.New(rand.NewPCG(5, 6))
	collides := func(s *Sample, alone bool) {
		if !alone && chance.IntN(100) < 65 {
			s.Figure /= 2
		}
	}
	survey, verdict, _ := pairs(99, 1, flaw{">", collides}, flaw{"n07", slow}).blame(t)
	if len(verdict.Culprits) != 1 || survey.Summary(verdict.Culprits[0]) != "n07/d0 is slow" {
		t.Errorf("%d parts are blamed", len(verdict.Culprits))
	}
	if _, verdict, _ = pairs(99, 1, flaw{"n0 n1 n2 n3", dead}).blame(t); len(verdict.Culprits) != 40 {
		t.Errorf("%d of 40 dead ones are blamed", len(verdict.Culprits))
	}
}

// On a busy host a flow gets a whole CPU or half of one, as the scheduler happens to place it.
func TestChanceIsSeldomBlamedAndHidesNoFault(t *testing.T) {
	const surveys = 500
	chance, wronglyBlamed := rand.New(rand.NewPCG(3, 4)), 0
	busy := flaw{">", func(s *Sample, _ bool) { s.Figure /= float32(1 + chance.IntN(2)) }}
	crawls := flaw{"n02", func(s *Sample, _ bool) { s.Figure /= 5 }}
	for range surveys {
		_, verdict, _ := pairs(4, 1, busy).blame(t)
		wronglyBlamed += len(verdict.Culprits)
		_, verdict, _ = pairs(4, 1, busy, crawls).blame(t)
		if !slices.ContainsFunc(verdict.Culprits, func(c Culprit) bool { return slices.Contains(c.Endpoints, 2) }) {
			t.Fatalf("n02 is not blamed: %+v", verdict)
		}
	}
	t.Log(wronglyBlamed, "healthy parts are blamed")
	if wronglyBlamed > surveys/100 {
		t.Fail()
	}
}

// A host that pauses makes a flow slow, and now and then makes it time out too.
func TestOneStrayRetransmissionIsNoLoss(t *testing.T) {
	for stray := 1; stray <= 6; stray++ {
		for slowRuns, want := range map[int]string{2: "", 1000: "the path from n01/d0 to n03/d0 is slow" + notLocated} {
			runs := 0
			pauses := func(s *Sample, alone bool) {
				if alone {
					runs++
				}
				if runs <= slowRuns {
					s.Figure /= 2
				}
				if alone && runs == stray {
					s.Errors = 1
				}
			}
			survey, verdict, _ := pairs(5, 1, flaw{"n01/d0>n03", pauses}).blame(t)
			if got := summaries(survey, verdict); got != want {
				t.Errorf("with an error in retest %d: got %q, want %q", stray, got, want)
			}
		}
	}
}

// Counters are a port's, so in a ring the flow before a lossy one looks lossy too.
func TestAnEndpointIsNamedOnce(t *testing.T) {
	for bad := 1; bad < 5; bad++ {
		before := flaw{fmt.Sprintf(">n%02d", bad-1), func(s *Sample, alone bool) {
			if !alone {
				s.Errors = 40
			}
		}}
		flaws := []flaw{{fmt.Sprintf("n%02d", bad), lossy}, before}
		survey, verdict, _ := scenario{name: pattern.Ring, hosts: 5, rails: 1, flaws: flaws}.blame(t)
		want := fmt.Sprintf("n%02d/d0 loses packets", bad)
		if len(verdict.Culprits) != 1 || survey.Summary(verdict.Culprits[0]) != want {
			t.Errorf("%+v, want %q", verdict.Culprits, want)
		}
	}
}

const notLocated = ": between the switches, not located"
