package config

// Verb is the RDMA operation under test.
type Verb string

// The verbs, spelled as in the tools' names.
const (
	Send   Verb = "send"
	Write  Verb = "write"
	Read   Verb = "read"
	Atomic Verb = "atomic"
)

// Metric is what a test measures.
type Metric string

// The metrics, spelled as in the tools' names.
const (
	Bandwidth Metric = "bw"
	Latency   Metric = "lat"
)

// Transport is the service type of the queue pairs.
type Transport string

// The transports, spelled as -c takes them.
const (
	RC Transport = "RC"
	UC Transport = "UC"
	UD Transport = "UD"
)

// AtomicOp is the operation of an atomic test.
type AtomicOp string

// The atomic operations, spelled as -A takes them.
const (
	FetchAndAdd    AtomicOp = "FETCH_AND_ADD"
	CompareAndSwap AtomicOp = "CMP_AND_SWAP"
)

// Test is what a tool's name says.
type Test struct {
	Verb   Verb   `json:"verb"`
	Metric Metric `json:"metric"`
}

// Tool returns the name of the program that runs the test.
func (t Test) Tool() string { return "ib_" + string(t.Verb) + "_" + string(t.Metric) }

// Tests lists every test.
func Tests() []Test {
	var tests []Test
	for _, verb := range []Verb{Send, Write, Read, Atomic} {
		tests = append(tests, Test{verb, Bandwidth}, Test{verb, Latency})
	}
	return tests
}
