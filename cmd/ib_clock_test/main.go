// Command ib_clock_test checks the benchmarks' clock against the system's.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/clock"
)

func main() { os.Exit(clock.Main()) }
