// Command ib_read_bw measures the bandwidth of RDMA reads.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/perftest"
)

func main() { os.Exit(perftest.Main("ib_read_bw")) }
