// Package blame finds the fewest parts of a fabric that explain its bad flows.
//
// It takes each kind of fault in turn, the most serious first. A rail is a suspect if nearly all its flows have the
// fault. An endpoint is one if most of the flows that it sends, or receives, have the fault, with more than one
// partner. Each bad flow that is left makes its own path a suspect.
//
// A flow may be bad only because others ran beside it. So a suspect is blamed only if its flows are bad again when
// they are retested alone. Where the paths are known, package locate then looks for a cable or a switch that explains
// those flows. An endpoint is blamed only if it is bad on other paths too.
package blame

import (
	"cmp"
	"slices"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

// Sample is what one flow measured, in 16 bytes: a survey may have millions.
type Sample struct {
	pattern.Flow
	Errors uint16  // retransmissions, damaged packets and lost messages; it stops at 65535
	Figure float32 // the one figure by which it is judged, as shown: Gb/s, or a LatencyFigure
	Dead   bool    // nothing got through
	Missed bool    // it missed a rule of --require

	LostOnTheWay bool // the server saw packets out of sequence, so they and not their acknowledgements were lost

	CPUWait uint8 // the percent of its time in which an adapter may have waited for a CPU
}

// LatencyFigure returns the Figure of a flow whose latency is so many seconds.
func LatencyFigure(seconds float64) float32 { return float32(seconds * 1e6) }

// A Sample's CPUWait is ignored below NegligibleWait. From limitingWait on, the sample cannot show that the fabric
// is good, because the CPU and not the fabric set its figure.
const NegligibleWait, limitingWait = 5, 20

// best returns the figure that a sample could have reached without its wait for a CPU.
func (s *Survey) best(sample Sample) float32 {
	served := 1 - float32(sample.CPUWait)/100
	switch {
	case sample.CPUWait < NegligibleWait:
		return sample.Figure
	case s.Latency:
		return sample.Figure * served
	default:
		return sample.Figure / max(served, 1e-6)
	}
}

// Survey is the samples of one kind of test. No flow is in it twice.
type Survey struct {
	Endpoints []pattern.Endpoint
	Samples   []Sample
	Latency   bool // a lower figure is the better

	// Attainable, if set, has the Gb/s that each endpoint's link and PCIe slot allow. A flow is then slow below
	// LeastShare of that, and is not compared with the other flows.
	Attainable []float32

	Paths

	// Usable, if set, has the endpoints that a retest may use, although the survey has no flow of theirs.
	Usable []bool

	// UsualWithinLeaves makes the usual bandwidth at least that of the flows within a leaf. It is for a survey in which
	// one cable may carry most flows.
	UsualWithinLeaves bool

	// Together, if set, runs flows at once, and only shows which of them are dead.
	Together func([]pattern.Flow) ([]Sample, error)
}

// Fault is what is wrong with a flow. A lower one is more serious, and tends to cause the higher ones.
type Fault int

// The faults.
const (
	Dead Fault = iota
	Lossy
	Slow
	Missed
	Limited // by a CPU, so it may be healthy or bad
	Healthy // no fault
)

// A flow is slow below 0.8 times the usual bandwidth, or above 2.5 times the usual latency. Latency has more room,
// since paths differ in their number of switches.
const SlowBandwidth, SlowLatency = 0.8, 2.5

// LeastShare is the part of the attainable rate that a flow must reach, if it is meant to fill its link.
const LeastShare = 0.7

// Bad reports whether a fault has been shown.
func (f Fault) Bad() bool { return f < Limited }

func (s *Survey) slow(flow pattern.Flow, figure, usual float32) bool {
	slow := s.worseThan(figure, usual)
	if s.Attainable != nil {
		slow = figure < LeastShare*min(s.Attainable[flow.From], s.Attainable[flow.To])
	}
	if !slow {
		return false
	}
	alone := s.UsualAlone(flow)
	return alone == 0 || s.worseThan(figure, alone)
}

func (s *Survey) worseThan(figure, usual float32) bool {
	if s.Latency {
		return usual > 0 && figure > SlowLatency*usual
	}
	return figure < SlowBandwidth*usual
}

// FaultOf judges a sample, given the usual figure of its rail.
func (s *Survey) FaultOf(sample Sample, usual float32) Fault {
	switch {
	case sample.Dead:
		return Dead
	case sample.Errors > 0:
		return Lossy
	case s.slow(sample.Flow, s.best(sample), usual):
		return Slow
	case sample.Missed:
		return Missed
	case s.slow(sample.Flow, sample.Figure, usual), s.Attainable == nil && sample.CPUWait >= limitingWait:
		return Limited
	default:
		return Healthy
	}
}

// Usual returns the figure of a good flow for each rail: that of the best rail with similar ports.
func (s *Survey) Usual() map[int]float32 { return s.bestOfLikeRails(s.usualOfEachRail()) }

func (s *Survey) bestOfLikeRails(ofEachRail map[int]float32) map[int]float32 {
	usual, best := map[int]float32{}, map[int]float32{}
	for _, e := range s.Endpoints {
		if own := ofEachRail[e.Rail]; own > 0 && (best[e.Like] == 0 || (own < best[e.Like]) == s.Latency) {
			best[e.Like] = own
		}
	}
	for _, e := range s.Endpoints {
		usual[e.Rail] = best[e.Like]
	}
	return usual
}

// usualOfEachRail returns the better quartile of each rail's figures. That is still a healthy flow's figure when
// one endpoint of three is bad.
func (s *Survey) usualOfEachRail() map[int]float32 {
	rails, usual := map[int]bool{}, map[int]float32{}
	for _, e := range s.Endpoints {
		rails[e.Rail] = true
	}
	best := s.bestOfEach()
	var figures []float32
	for rail := range rails {
		figures = figures[:0]
		for _, sample := range s.Samples {
			if s.railOf(sample) == rail && !sample.Dead {
				figures = append(figures, sample.Figure)
			}
		}
		slices.Sort(figures)
		if len(figures) == 0 {
			continue
		}
		at := len(figures) * 3 / 4
		if s.Latency {
			at = len(figures) - 1 - at
		}
		usual[rail] = figures[at]

		// If half of a rail's endpoints are slow, so are over three quarters of its flows, and the quartile is a
		// slow figure. Such endpoints differ from a congested rail in that even their best flows are slow. The
		// usual figure is then taken from the best flows of the other endpoints.
		if bests := best[rail]; !s.Latency && len(bests) > 0 {
			poor, good := bests[len(bests)/4], bests[len(bests)*3/4]
			if max(usual[rail], poor) < SlowBandwidth*SlowBandwidth*good {
				usual[rail] = good
			}
		}
	}
	for rail, figure := range s.usualWithinLeaves() {
		usual[rail] = max(usual[rail], figure)
	}
	return usual
}

// bestOfEach returns for each rail the highest figure of each endpoint, sorted.
func (s *Survey) bestOfEach() map[int][]float32 {
	best, rails := make([]float32, len(s.Endpoints)), map[int][]float32{}
	for _, sample := range s.Samples {
		best[sample.From] = max(best[sample.From], sample.Figure)
		best[sample.To] = max(best[sample.To], sample.Figure)
	}
	for id, e := range s.Endpoints {
		if best[id] > 0 {
			rails[e.Rail] = append(rails[e.Rail], best[id])
		}
	}
	for _, bests := range rails {
		slices.Sort(bests)
	}
	return rails
}

func (s *Survey) railOf(sample Sample) int { return s.Endpoints[sample.From].Rail }

// Retest runs one flow while no other runs.
type Retest func(pattern.Flow) (Sample, error)

// Verdict is what a survey shows.
type Verdict struct {
	Culprits []Culprit // the most serious first

	Cleared  int // bad flows whose suspect was healthy alone: they were congested, or bad by chance
	Untested int // bad flows of the suspects beyond MaxRetested
	Limited  int // flows that could not be judged for lack of CPU, in the survey or in their retests

	UsualOfRail map[int]float32
}

// MaxRetested is how many suspects are retested for each fault, those with the most bad flows first. If all of them
// are bad again, the remaining endpoints are blamed without a retest, since each was bad with several partners.
// Otherwise the rest count as untested, since they too may only have shared a congested link.
const MaxRetested = 32

// Blame retests the suspects, and names those that are bad again. If a retest returns an error, Blame returns it
// with the verdict so far.
func (s *Survey) Blame(retest Retest) (Verdict, error) {
	a := newAnalysis(s, retest)
	var err error
	for fault := Dead; fault.Bad() && err == nil; fault++ {
		err = a.findCulprits(fault)
	}
	for _, sample := range s.Samples {
		if sample.CPUWait >= NegligibleWait && s.Attainable == nil && a.fault(sample) == Limited {
			a.Limited++
		}
	}
	a.Culprits = mergeHosts(s.Endpoints, a.mergeLeaves(mergeRepeats(withoutExplainedLinks(a.Culprits))))
	for i, c := range a.Culprits {
		a.Culprits[i].Rivals = a.rivalsOf(c)
	}
	slices.SortStableFunc(a.Culprits, func(a, b Culprit) int { return cmp.Compare(a.Fault, b.Fault) })
	return a.Verdict, err
}
