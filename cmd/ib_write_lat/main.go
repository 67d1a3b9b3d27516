// Command ib_write_lat measures the latency of RDMA writes.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/perftest"
)

func main() { os.Exit(perftest.Main("ib_write_lat")) }
