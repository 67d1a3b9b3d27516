package lab

import (
	"regexp"
	"slices"
	"strings"
	"time"
)

// Aborts waits for the process to end as a failed run must: within limit, with status 1, without
// a row, and with a stderr that matches every one of causes.
func (p *Process) Aborts(limit time.Duration, causes ...string) *Process {
	p.t.Helper()
	if p.Wait(limit) != 1 {
		p.t.Fatalf("should have exited with 1: %s", p)
	}
	printsAsItGoes := slices.Contains(p.Cmd.Args, "-a") || slices.Contains(p.Cmd.Args, "--run_infinitely")
	if rows := p.Rows(); len(rows) > 0 && !printsAsItGoes {
		p.t.Errorf("printed %v although it failed: %s", rows, p)
	}
	return p.Complains(causes...)
}

// Complains checks that stderr matches every one of the regular expressions.
func (p *Process) Complains(patterns ...string) *Process {
	p.t.Helper()
	stderr := p.Stderr()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(stderr) {
			p.t.Errorf("%s: message %q does not match %q", p, stderr, pattern)
		}
	}
	return p
}

// superseded matches the warning about an option that a later one replaces. Tests get it whenever they
// vary a common command line by adding to it.
var superseded = regexp.MustCompile(`(?m)^.* has no effect(: the later .*| with (-D|-a|--run_infinitely))\n`)

// cpusTaken matches the warning that other runs hold the CPUs, as parallel tests on a small machine may.
var cpusTaken = regexp.MustCompile(`(?m)^.* --threads shares the CPUs .* with another run, .*\n`)

// complaints returns stderr without those warnings.
func (p *Process) complaints() string {
	return cpusTaken.ReplaceAllString(superseded.ReplaceAllString(p.Stderr(), ""), "")
}

// Remarks waits for the process to exit with status, having written one line to stderr, which
// matches pattern.
func (p *Process) Remarks(status int, pattern string) *Process {
	p.t.Helper()
	if p.Wait(GiveUp) != status {
		p.t.Fatalf("should have exited with %d: %s", status, p)
	}
	if stderr := p.complaints(); strings.Count(stderr, "\n") > 1 {
		p.t.Errorf("%s: message %q is more than one line", p, stderr)
	}
	return p.Complains(pattern)
}

// SucceedQuietly waits for both sides to exit with status 0, and ours with nothing on stderr.
func (p Pair) SucceedQuietly() Pair {
	p.Server.t.Helper()
	for _, side := range p.Succeeds().Sides() {
		if stderr := side.complaints(); stderr != "" && side.Cmd.Tools == Ours {
			side.t.Errorf("%s complained: %s", side, stderr)
		}
	}
	return p
}

// Sides returns the server and the client.
func (p Pair) Sides() []*Process { return []*Process{p.Server, p.Client} }
