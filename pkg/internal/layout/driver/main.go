//go:build layout

// Command driver is make layout.
package main

import (
	"log"
	"os"

	"github.com/perftest-go/perftest-go/pkg/internal/doctor"
	"github.com/perftest-go/perftest-go/pkg/internal/layout"
	"github.com/perftest-go/perftest-go/pkg/internal/loop"
	"github.com/perftest-go/perftest-go/pkg/internal/mad"
	"github.com/perftest-go/perftest-go/pkg/internal/vendstat"
	"github.com/perftest-go/perftest-go/pkg/internal/wire"
)

func main() {
	log.SetFlags(0)
	var sheets []layout.Sheet
	for _, measure := range []func() (layout.Sheet, error){wire.Layout, doctor.Layout, mad.Layout, vendstat.Layout, loop.Layout} {
		sheet, err := measure()
		if err != nil {
			log.Fatal(err)
		}
		sheets = append(sheets, sheet)
	}
	if err := layout.Report(os.Stdout, sheets...); err != nil {
		log.Fatal(err)
	}
}
