// Command ib_vendstat reads and sets the state of a Mellanox device with vendor MADs.
package main

import "github.com/perftest-go/perftest-go/pkg/cli/vendstat"

func main() { vendstat.Main() }
