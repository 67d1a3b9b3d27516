// Command ib_send_bw measures the bandwidth of sends.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/perftest"
)

func main() { os.Exit(perftest.Main("ib_send_bw")) }
