package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

func within(got, want, share float64) bool { return math.Abs(got-want) <= want*share }

func TestHistogramErrsByAThousandthAtMost(t *testing.T) {
	random := seeded(1)
	values := []uint64{0, math.MaxUint64}
	for power := range 64 { // the error is largest at a power of two
		values = append(values, 1<<power-1, 1<<power, 1<<power+1)
	}
	for range 2000 {
		values = append(values, random.Uint64()>>random.IntN(64))
	}
	var h Histogram
	for _, value := range values {
		h.Add(value)
	}
	slices.Sort(values)
	for rank, want := range values {
		got := h.Rank(uint64(rank))
		if !within(got, float64(want), 0.001) || want < 1024 && got != float64(want) {
			t.Errorf("Rank(%d) = %v, want %d", rank, got, want)
		}
	}
	if got := h.Rank(uint64(len(values))); got != 0 {
		t.Errorf("Rank past the last = %v, want 0", got)
	}
}
