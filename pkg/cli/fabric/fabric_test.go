package fabric

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/perftest-go/perftest-go/pkg/internal/testlab/lab/listener"
)

// Under the tool's name, the test binary is the tool.
func TestMain(m *testing.M) {
	if os.Args[0] == "ib_fabric" {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// command returns ib_fabric in dir, with a port on which no host listens.
func command(t *testing.T, dir, options string) *exec.Cmd {
	self, err := os.Executable()
	must(t, err)
	if err := exec.Command(self, "-test.list=^$").Run(); errors.Is(err, syscall.ENOEXEC) {
		t.Skip("the kernel cannot start this binary, as under qemu-user")
	}
	port, claim, err := listener.Claim()
	must(t, err)
	t.Cleanup(func() { claim.Close() })
	args := strings.Fields(fmt.Sprintf("ib_fabric -p %d --connect-wait=0 %s", port, options))
	return &exec.Cmd{Path: self, Args: args, Dir: dir, Env: []string{"HOME=" + dir}}
}

func TestNoFileIsLost(t *testing.T) {
	dir := t.TempDir()
	const hosts, token = "host\n127.0.0.11\n127.0.0.12\n", ".config/perftest-go/token"
	earlier := map[string]string{
		"nodes.csv": hosts, "own": "0123456789abcdef", token: "0123456789abcdef",
		"r.jsonl": `{"schema":1,"type":"verdict","passed":true}` + "\n", "r.html": "<body>\n<h1>Earlier</h1>\n",
	}
	must(t, os.MkdirAll(filepath.Join(dir, filepath.Dir(token)), 0o700))
	for name, text := range earlier {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	read := func(name string) string {
		content, err := os.ReadFile(filepath.Join(dir, name))
		must(t, err)
		return string(content)
	}
	fails := func(options, complaint string) {
		cmd := command(t, dir, options)
		output, _ := cmd.CombinedOutput() // the status follows
		if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), complaint) {
			t.Errorf("%s: %v, want %q in: %s", options, cmd.ProcessState, complaint, output)
		}
	}
	fails("--hosts=nodes.csv --results=./nodes.csv", "also the file of --hosts")
	fails("--hosts=nodes.csv --token-file=own --html=own", "also the file of --token-file")
	fails("--hosts=nodes.csv --html="+token, "also the file of the user's token")
	for name, text := range earlier {
		if read(name) != text {
			t.Errorf("%s became %q", name, read(name))
		}
	}
	for i, options := range []string{"--hosts=nodes.csv", "--hosts=./<none>"} {
		fails(options+" --results=r.jsonl --html=r.html", "ib_fabric: ")
		records, page := read("r.jsonl"), read("r.html")
		if !strings.HasPrefix(records, earlier["r.jsonl"]) || strings.Count(records, `"type":"failure"`) != i+1 {
			t.Errorf("%s: the records became\n%s", options, records)
		}
		if !strings.HasSuffix(page, "<h1>Earlier</h1>\n") || strings.Count(page, "<p ") != 1 ||
			strings.Contains(page, "<none") {
			t.Errorf("%s: the page became\n%s", options, page)
		}
	}
}

func TestSignalEndsTheWaitForAHostFile(t *testing.T) {
	dir := t.TempDir()
	must(t, unix.Mkfifo(filepath.Join(dir, "hosts"), 0o600))
	cmd := command(t, dir, "--hosts=hosts")
	must(t, cmd.Start())
	defer time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() }).Stop()
	writer, err := os.OpenFile(filepath.Join(dir, "hosts"), os.O_WRONLY, 0) // it returns once the tool is reading
	must(t, err)
	defer writer.Close()
	must(t, cmd.Process.Signal(syscall.SIGTERM))
	var exit *exec.ExitError
	if err := cmd.Wait(); !errors.As(err, &exit) || exit.ExitCode() != 143 {
		t.Errorf("it ended with %v", err)
	}
}
