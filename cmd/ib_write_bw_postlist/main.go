// Command ib_write_bw_postlist measures the bandwidth of RDMA writes that are posted in lists.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/perftest"
)

func main() { os.Exit(perftest.Main("ib_write_bw_postlist")) }
