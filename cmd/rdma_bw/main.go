// Command rdma_bw measures the bandwidth of RDMA writes, as the tool of that name did until 2012.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/perftest"
)

func main() { os.Exit(perftest.Main("rdma_bw")) }
