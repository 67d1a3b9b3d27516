// Command ib_write_bw measures the bandwidth of RDMA writes.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/perftest"
)

func main() { os.Exit(perftest.Main("ib_write_bw")) }
