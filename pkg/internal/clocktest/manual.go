package clocktest

import "github.com/perftest-go/perftest-go/pkg/internal/getopt"

const tool = "ib_clock_test"

var options = []getopt.Option{
	{Flag: getopt.Flag{Long: "iters", Short: 'n', Arg: "count"}, Help: "Stop after so many seconds (default: go on until interrupted)"},
	{Flag: getopt.Flag{Long: "help", Short: 'h'}, Help: "Print this help"},
	{Flag: getopt.Flag{Long: "version", Short: 'V'}, Help: "Print the version"},
}

// Manual describes the tool.
func Manual() getopt.Manual {
	return getopt.Manual{
		Tool:    tool,
		Summary: "Checks the clock that the RDMA benchmarks measure with.",
		Description: "It names the counter, and then times one sleep of a second after another. " +
			"Each should read a little over a million microseconds. It needs no RDMA device.",
		Topics:   []getopt.Topic{{Title: "Options", Options: options}},
		Examples: []getopt.Example{{Args: "-n 3", Effect: "Time three seconds"}},
		Statuses: []getopt.Status{
			{Code: "0", Meaning: "It timed all its seconds, or was interrupted without -n"},
			{Code: "1", Meaning: "A bad option"},
			{Code: "130, 143", Meaning: "It was interrupted before the end of -n"},
		},
	}
}
