// Command ib_atomic_bw measures the bandwidth of atomic operations.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/perftest"
)

func main() { os.Exit(perftest.Main("ib_atomic_bw")) }
