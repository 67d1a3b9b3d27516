// Package doctor is the entry point of ib_doctor.
package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/perftest-go/perftest-go/pkg/internal/doctor"
	"github.com/perftest-go/perftest-go/pkg/internal/interrupt"
)

const (
	exitHealthy = 0
	exitFailed  = 1
)

var errInterrupted = errors.New("interrupted before the path was checked in full")

// Main runs ib_doctor with the process's arguments, and returns its exit status.
func Main() int {
	ctx, release := interrupt.Context(errInterrupted)
	defer release()
	return run(ctx, os.Args[1:], os.Stdout, os.Stderr)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	complain := func(status int, err error) int {
		fmt.Fprintln(stderr, "ib_doctor:", err)
		return status
	}
	request, err := parse(args)
	if err != nil {
		return complain(exitFailed, fmt.Errorf("%w; see ib_doctor --help", err))
	}
	if request.answer != "" {
		fmt.Fprintln(stdout, request.answer)
		return exitHealthy
	}
	report, err := examine(ctx, request, stdout)
	switch {
	case err != nil:
		return complain(exitFailed, fmt.Errorf("print the findings: %w", err))
	case report.CutShort:
		return complain(interrupt.Status(ctx), errInterrupted)
	case report.Status == doctor.Fail:
		return exitFailed
	default:
		return exitHealthy
	}
}

func examine(ctx context.Context, request request, stdout io.Writer) (report doctor.Report, err error) {
	if request.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.timeout,
			fmt.Errorf("the path was not checked within %v; start both sides sooner, or raise --timeout", request.timeout))
		defer cancel()
	}
	report = doctor.Run(ctx, request.Options, func(f doctor.Finding) {
		if !request.json && err == nil {
			_, err = fmt.Fprintln(stdout, f)
		}
	})
	if request.json {
		encoder := json.NewEncoder(stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	}
	return report, err
}
