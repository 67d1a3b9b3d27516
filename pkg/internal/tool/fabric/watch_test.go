//go:build sim

package fabric_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/testlab/lab"
	"github.com/perftest-go/perftest-go/pkg/internal/testlab/simnic"
	"github.com/perftest-go/perftest-go/pkg/internal/testlab/usage"
)

// A watcher is a running ib_fabric watch, and how much of its output has been looked at.
type watcher struct {
	*lab.Process
	t       *testing.T
	plain   func(string) string
	read    int
	metrics int // their port
}

func (c *cluster) watch(options string) *watcher {
	for _, host := range c.hosts {
		host.SetLink(simnic.Link{})
	}
	simnic.Tool(c.t, "ib_fabric") // builds it
	port := simnic.NewPort(c.t)
	leader := lab.Ours.Cmd("ib_fabric watch --hosts=%s --listen=%d %s", strings.Join(c.names, ","), port, options)
	return &watcher{Process: lab.Start(c.t, leader), t: c.t, plain: c.plain, metrics: port}
}

// judges waits until 300 probes of a host have been judged. None of any host may be lost.
func (w *watcher) judges(host string) {
	w.t.Helper()
	enough := regexp.MustCompile(`port_probes_total.*"sending",host="` + host + `"} ([3-9]|\d\d+)\d\d\n`)
	var text []byte
	scraped := lab.Eventually(3*lab.Patience, func() bool {
		time.Sleep(200 * time.Millisecond)
		if answer, err := http.Get(fmt.Sprintf("http://127.0.0.1:%d/metrics", w.metrics)); err == nil {
			defer answer.Body.Close()
			text, _ = io.ReadAll(answer.Body) // a short answer does not match
		}
		return enough.MatchString(w.plain(string(text)))
	})
	if !scraped || regexp.MustCompile(`lost_probes_total.*} [1-9]`).Match(text) {
		w.t.Errorf("%s%s", w.Stdout(), text)
	}
}

// says waits until all the patterns match what is printed from now on.
func (w *watcher) says(patterns ...string) {
	w.t.Helper()
	for _, pattern := range patterns {
		matches := regexp.MustCompile(pattern).MatchString
		if !lab.Eventually(3*lab.Patience, func() bool { return matches(w.plain(w.Stdout()[w.read:])) }) {
			w.t.Fatalf("it never said %q: %s%s", pattern, w.plain(w.Stdout()), w.Stderr())
		}
	}
	w.read = len(w.Stdout())
}

func (w *watcher) blamed(faults int) {
	w.t.Helper()
	if strings.Count(w.Stdout(), "FAULT") != faults {
		w.t.Errorf("want %d faults: %s", faults, w.plain(w.Stdout()))
	}
}

func TestWatchPassesOnEachAdapter(t *testing.T) {
	for _, part := range simnic.Parts {
		t.Run(part.Name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 2, part, "--max-duration=1")
			w := c.watch("-S 3 --tclass=96")
			w.judges("n0")
			if strings.Contains(w.Stdout(), "closed the connection") {
				t.Errorf("--max-duration has ended it: %s", w.Stdout())
			}
			c.servers[0].Signal(syscall.SIGTERM)
			c.servers[0].Wait(lab.Patience)
			simnic.ReleasesAll(t, c.servers[0])
		})
	}
}

func TestWatchNamesPortsAndNoStoppedHost(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 4, simnic.ConnectX7, "")
	w := c.watch("--rate=300 --stall-timeout=60")
	w.says("watching 4 ports of 4 hosts")

	c.hosts[1].SetLink(simnic.Link{Down: true})
	w.says("FAULT n1/mlx5_0 is down")
	c.hosts[1].SetLink(simnic.Link{})
	w.says("OVER n1/mlx5_0 has recovered after")

	c.servers[2].Signal(syscall.SIGSTOP)
	w.says("HOST n2 is not watched: it does not answer")
	time.Sleep(4 * time.Second) // its receives run out
	c.servers[2].Signal(syscall.SIGCONT)
	w.says("OVER n2 is back after .* stopped or starved of CPU for up to")
	w.blamed(1)

	c.hosts[3].SetLink(simnic.Link{LoseEvery: 1})
	w.says("n3/mlx5_0 is dead when sending", "n3/mlx5_0 is dead when receiving")
	c.hosts[3].SetLink(simnic.Link{})
	w.says("n3/mlx5_0 has recovered when sending", "n3/mlx5_0 has recovered when receiving")
	w.blamed(3)
}

func TestWatchOpensBrokenQPsAnew(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, simnic.ConnectX7, "")
	c.add(simnic.ConnectX7.Failing("ibv_post_send", 50, syscall.EIO), "")
	w := c.watch("")
	w.judges("n2")
	if made := len(simnic.Calls(t, c.servers[2]).Named("ibv_alloc_pd")); made < 2 {
		t.Errorf("it opened its port %d times: %s", made, w.Stdout())
	}
}

func TestWatchWithALengthHasAVerdict(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, simnic.ConnectX7, "")
	c.watch("-D 0.1").PrintsLines(4, `\S+ Verdict: inconclusive: no probe was judged`)
	c.watch("-D 12").PrintsLines(0, `\S+ Verdict: no fault: 0 of [1-9]\d+ probes were lost`)
}

// The second absence comes so soon after the first that its end is held back.
func TestWatchTellsOfAReturnBeforeASignalEndsIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, simnic.ConnectX7, "")
	w := c.watch("--stall-timeout=60")
	w.says("watching 2 ports of 2 hosts")
	stop := func() {
		c.servers[1].Signal(syscall.SIGSTOP)
		w.says("HOST n1 is not watched")
		c.servers[1].Signal(syscall.SIGCONT)
	}
	stop()
	w.says("OVER n1 is back")
	stop()
	time.Sleep(3 * time.Second)
	w.Signal(syscall.SIGTERM)
	w.says("OVER n1 is back")
}

func TestWatchUnderALauncher(t *testing.T) {
	t.Parallel()
	all := hosts(t, 3, simnic.ConnectX7)
	j := newJob(t, 4, "watch --connect-wait=2").on(all[0], all[0], all[1])
	w := &watcher{Process: j.ranks[0], t: t, plain: func(text string) string { return text }}
	w.says("watching 2 ports of 2 hosts", "rank 3 is not watched: it has not joined")
	j.on(all[2])
	w.says("rank 3 is back", "watching 3 ports of 3 hosts")
	j.ranks[3].Kill()
	w.says("is not watched: it closed the connection")
	j.ranks = j.ranks[:3]
	j.on(all[2])
	w.says("is back after")
	w.blamed(0)
	w.Signal(syscall.SIGTERM)
	j.ends(143)
}

// BenchmarkWatchAgent measures an ib_serve with 8 ports for half a minute. The simulator's work is in its process.
func BenchmarkWatchAgent(b *testing.B) {
	part, fabric := simnic.ConnectX7, simnic.NewFabric(b)
	part.Devices = 8
	var servers []*lab.Process
	var names []string
	for i := range 3 {
		host := fabric.Host(fmt.Sprint("n", i), part)
		servers = append(servers, simnic.Serve(b, host.Cmd(lab.Ours.Cmd("ib_serve --bind_source_ip 127.0.0.1"))))
		names = append(names, fmt.Sprint("127.0.0.1:", servers[i].Port))
	}
	leader := lab.Start(b, lab.Ours.Cmd("ib_fabric watch -D 36 --hosts=%s", strings.Join(names, ",")))
	time.Sleep(5 * time.Second)
	before := usage.Of(b, servers[0].PID)
	time.Sleep(30 * time.Second)
	after := usage.Of(b, servers[0].PID)
	b.Log(leader.Succeeds().Stdout())
	b.ReportMetric(100*after.CoresSince(before), "%core")
	b.ReportMetric(after.PeakMiB, "peak-MiB")
}
