package fabricmodel

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/device/counter"
	"github.com/perftest-go/perftest-go/pkg/internal/result"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
)

const (
	messageSize, mtu = 65536, 4096
	payloadShare     = 0.975 // of a link's rate

	noise         = 0.015 // the standard deviation of a flow's rate, which noise only lowers
	portSpread    = 0.02  // by which a healthy port may always be slower than the best
	outlierChance = 0.002 // that a flow has only 40% to 85% of its rate, for no reason in the fabric

	resentPerLoss  = 100   // the packets that go-back-N sends again
	ackLossMatters = 0.002 // the chance that no later acknowledgement makes up for a lost one
	retryCount     = 7
	pingRoundTrips = 10
)

var (
	retransmits   = slices.Index(counter.Names, counter.Retransmits)
	outOfSequence = slices.Index(counter.Names, counter.OutOfSequence)
	duplicates    = slices.Index(counter.Names, counter.Duplicates)
)

// A share is the part of a QP's packets that crosses a link. It is 1 unless they are sprayed.
type share struct {
	link int32
	part float64
}

type qp struct {
	shares        []share
	loss, ackLoss float64
	rate          float64 // as a share of a healthy link's
}

func (q *qp) dead() bool { return q.loss == 1 || q.ackLoss == 1 }

type flow struct {
	protocol.Flow
	from, to int
	qps      []*qp
	length   time.Duration
	figures  *protocol.Figures
}

// headers stands for the addresses and the UDP source port of a QP's packets.
func (w *world) headers(from, to int, label uint32) uint64 {
	sourcePort := 0xc000 | label&0x3fff ^ label>>14
	return mix(w.Seed, uint64(from), uint64(to), uint64(sourcePort))
}

// way returns the links that a QP's packets cross, and the share of the packets that is lost.
func (w *world) way(r *rand.Rand, from, to int, label uint32) (shares []share, loss float64) {
	if w.Spray {
		return w.spray(from, to)
	}
	if label == 0 { // the source port then follows from the numbers of the QPs
		label = r.Uint32N(protocol.MaxLabel + 1)
	}
	var room [8]int32
	links := w.path(room[:0], from, to, w.headers(from, to, label))
	shares, arrives := make([]share, len(links)), 1.0
	for i, l := range links {
		shares[i], arrives = share{l, 1}, arrives*(1-w.conditions[l].loss)
	}
	return shares, 1 - arrives
}

// spray is way for switches that spread each QP's packets evenly over all equal links.
func (w *world) spray(from, to int) (shares []share, loss float64) {
	type load struct{ sent, arrived float64 }
	up, down, last := w.ports[from].up, w.ports[to].up^1, w.ports[to].leaf
	shares = []share{{up, 1}, {down, 1}}
	loads := map[int]load{w.ports[from].leaf: {1, 1 - w.conditions[up].loss}}
	for queue := []int{w.ports[from].leaf}; len(queue) > 0; queue = queue[1:] {
		here, equal := loads[queue[0]], w.next[last][queue[0]]
		for _, l := range equal {
			far, n := w.links[l].to, float64(len(equal))
			there, seen := loads[far]
			if !seen {
				queue = append(queue, far)
			}
			loads[far] = load{there.sent + here.sent/n, there.arrived + here.arrived/n*(1-w.conditions[l].loss)}
			shares = append(shares, share{l, here.sent / n})
		}
	}
	return shares, 1 - loads[last].arrived/loads[last].sent*(1-w.conditions[down].loss)
}

// run fills in the figures of a step's flows, and returns the growth of each port's counters.
func (w *world) run(r *rand.Rand, flows []flow) map[int]*finding.Counters {
	var loading []*qp
	for i := range flows {
		f, qps := &flows[i], 1
		if f.Kind == protocol.Fill {
			qps = protocol.FillQPs
		}
		for range qps {
			q := new(qp)
			q.shares, q.loss = w.way(r, f.from, f.to, f.Label)
			_, q.ackLoss = w.way(r, f.to, f.from, f.TheirLabel)
			f.qps = append(f.qps, q)
			if f.Kind.IsTest() && !q.dead() {
				loading = append(loading, q)
			}
			for _, s := range q.shares {
				w.loaded[s.link] = w.loaded[s.link] || f.Kind.IsTest()
			}
		}
	}
	w.shareFairly(loading)
	counters := map[int]*finding.Counters{}
	for i := range flows {
		f := &flows[i]
		for _, p := range [...]int{f.from, f.to} {
			if counters[p] == nil {
				counters[p] = new(finding.Counters)
			}
		}
		*f.figures = w.measure(r, f, counters[f.from], counters[f.to])
	}
	return counters
}

// shareFairly gives the QPs their max-min fair rates: those of the fullest link first, and so on.
func (w *world) shareFairly(qps []*qp) {
	for _, q := range qps {
		for _, s := range q.shares {
			w.free[s.link], w.demand[s.link] = 1-w.conditions[s.link].slowdown, 0
		}
	}
	for _, q := range qps {
		for _, s := range q.shares {
			w.demand[s.link] += s.part
		}
	}
	for len(qps) > 0 {
		least := math.Inf(1)
		for _, q := range qps {
			q.rate = math.Inf(1)
			for _, s := range q.shares {
				q.rate = min(q.rate, w.free[s.link]/w.demand[s.link])
			}
			least = min(least, q.rate)
		}
		qps = slices.DeleteFunc(qps, func(q *qp) bool {
			if q.rate > least+1e-9 {
				return false
			}
			for _, s := range q.shares {
				w.free[s.link] -= q.rate * s.part
				w.demand[s.link] -= s.part
			}
			return true
		})
	}
}

func (w *world) measure(r *rand.Rand, f *flow, sender, receiver *finding.Counters) protocol.Figures {
	if slices.ContainsFunc(f.qps, (*qp).dead) {
		sender[retransmits] += retryCount
		if f.qps[0].loss < 1 {
			receiver[duplicates] += retryCount
		}
		return protocol.Figures{Failure: "nothing got through"}
	}
	luck := 1 - math.Abs(r.NormFloat64())*noise
	if r.Float64() < w.outliers {
		luck *= 0.4 + 0.45*r.Float64()
	}
	figures := protocol.Figures{Size: messageSize, Took: f.length, Ended: f.length}
	if !f.Kind.IsTest() {
		q := f.qps[0]
		t := (1.5e-6 + 0.2e-6*float64(min(len(q.shares), 6))) / luck
		figures.Size, figures.Messages, figures.Latency = 2, pingRoundTrips, &result.Latency{Min: t, P50: t, Max: t}
		if lost := poisson(r, pingRoundTrips*(q.loss+q.ackLoss)); lost > 0 {
			sender[retransmits] += lost
			figures.Latency.Max = 0.07
		}
		return figures
	}
	luck *= 1 - portSpread*max(w.chance(uint64(f.from)), w.chance(uint64(f.to)))
	for _, q := range f.qps {
		gbps := w.gbps * payloadShare * q.rate * luck / (1 + resentPerLoss*q.loss)
		messages := gbps * 1e9 / 8 / messageSize * f.length.Seconds()
		lost, timeouts := poisson(r, messages*messageSize/mtu*q.loss), poisson(r, messages*q.ackLoss*ackLossMatters)
		figures.Messages += uint64(messages)
		sender[retransmits] += lost + timeouts
		receiver[outOfSequence] += lost
		receiver[duplicates] += timeouts
	}
	return figures
}

// chance returns a number from 0 to 1 that the seed and the values fix.
func (w *world) chance(values ...uint64) float64 {
	return float64(mix(w.Seed, mix(values...))>>11) / (1 << 53)
}

func poisson(r *rand.Rand, mean float64) (n uint64) {
	if mean > 50 {
		return uint64(max(mean+math.Sqrt(mean)*r.NormFloat64(), 0))
	}
	for t := r.ExpFloat64(); t < mean; t += r.ExpFloat64() {
		n++
	}
	return n
}
