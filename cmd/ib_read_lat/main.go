// Command ib_read_lat measures the latency of RDMA reads.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/perftest"
)

func main() { os.Exit(perftest.Main("ib_read_lat")) }
