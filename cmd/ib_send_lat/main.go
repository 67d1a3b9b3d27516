// Command ib_send_lat measures the latency of sends.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/perftest"
)

func main() { os.Exit(perftest.Main("ib_send_lat")) }
