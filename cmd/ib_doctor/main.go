// Command ib_doctor checks a host's RDMA set-up, and the path to another host.
package main

import (
	"os"

	"github.com/perftest-go/perftest-go/pkg/cli/doctor"
)

func main() { os.Exit(doctor.Main()) }
