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
	request, err := doctor.Parse(args)
	if err != nil {
		return complain(exitFailed, fmt.Errorf("%w; see ib_doctor --help", err))
	}
	if request.Answer != "" {
		fmt.Fprintln(stdout, request.Answer)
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

func examine(ctx context.Context, request doctor.Request, stdout io.Writer) (report doctor.Report, err error) {
	if request.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, request.Timeout,
			fmt.Errorf("the path was not checked within %v; start both sides sooner, or raise --timeout", request.Timeout))
		defer cancel()
	}
	report = doctor.Run(ctx, request.Options, func(f doctor.Finding) {
		if !request.JSON && err == nil {
			_, err = fmt.Fprintln(stdout, f)
		}
	})
	if request.JSON {
		encoder := json.NewEncoder(stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(report)
	}
	return report, err
}
