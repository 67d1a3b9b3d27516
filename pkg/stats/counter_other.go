//go:build !amd64 && !arm64

package stats

const counterName = ""

func readCounter() uint64 { panic("stats: no cycle counter on this architecture") }

func counterIsSteady(string) bool { return false }
