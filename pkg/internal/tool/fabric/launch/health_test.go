package launch

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// healthCheck returns the script in the manual. Shell functions stand in for what it calls.
func healthCheck(t *testing.T) string {
	t.Helper()
	page, err := os.ReadFile("../../../../../docs/launching.md")
	script := regexp.MustCompile("(?s)#!/bin/bash\n#SBATCH.*?\n```").Find(page)
	if script == nil {
		t.Fatalf("found no script (%v)", err)
	}
	return strings.TrimSuffix(string(script), "```")
}

func TestTheHealthCheckDrainsNothingAfterAnInconclusiveRun(t *testing.T) {
	const standIns = `srun() { return %d; }; jq() { echo n03 is slow; }; scontrol() { echo "$@"; }` + "\n"
	for status, drains := range map[int]bool{3: true, 4: false} {
		bash := exec.Command("bash", "-c", fmt.Sprintf(standIns, status)+healthCheck(t))
		output, _ := bash.CombinedOutput() // its status follows
		got := bash.ProcessState.ExitCode()
		if got != status || strings.Contains(string(output), "state=drain") != drains {
			t.Errorf("after the status %d: got the status %d and %q", status, got, output)
		}
	}
}

func TestTheHealthCheckDrainsOnlyHosts(t *testing.T) {
	if _, err := exec.LookPath("jq"); err != nil {
		t.Skip(err)
	}
	const standIns = `scontrol() { echo "$2"; }; srun() { cat >"$results"; return 3; }` + "\n"
	bash := exec.Command("bash", "-c", standIns+healthCheck(t))
	bash.Dir, bash.Stdin = t.TempDir(), strings.NewReader(`
{"type":"culprit","scope":"cable","endpoints":[],"from":"a","to":"b"}
{"type":"culprit","scope":"link","endpoints":["n01/mlx5_0","n02/mlx5_0"]}
{"type":"culprit","scope":"endpoint","endpoints":["n03/mlx5_0"],"from":"a","to":"b"}
{"type":"culprit","scope":"endpoint","endpoints":["n06/mlx5_0"],"evidence":"the cable into that leaf may be at fault"}
{"type":"culprit","scope":"endpoint","endpoints":["n04.example.com/mlx5_0"]}
{"type":"culprit","scope":"host","endpoints":["n05/mlx5_0","n05/mlx5_1"]}`)
	if output, _ := bash.CombinedOutput(); string(output) != "nodename=n04\nnodename=n05\n" {
		t.Errorf("got %q", output)
	}
}
