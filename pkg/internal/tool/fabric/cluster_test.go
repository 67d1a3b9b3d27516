//go:build sim

package fabric_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/testlab/lab"
	"github.com/perftest-go/perftest-go/pkg/internal/testlab/simnic"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
)

func TestMain(m *testing.M) { simnic.Main(m) }

// cable is slow enough that it decides the figures, and the machine's load does not.
var cable = simnic.Link{Mbps: 100, Delay: 200 * time.Microsecond}

// A cluster is simulated hosts that run ib_serve. The leader needs no adapter, so it runs in the test.
type cluster struct {
	t       *testing.T
	fabric  *simnic.Fabric
	hosts   []*simnic.Host
	servers []*lab.Process
	names   []string // as the leader knows them

	stepped func(*finding.Step) // optional
	ctx     context.Context     //nolint:containedctx // the test's
}

func newCluster(t *testing.T, hosts int, part simnic.Part, serverOptions string) *cluster {
	t.Helper()
	c := &cluster{t: t, fabric: simnic.NewFabric(t), ctx: context.Background()}
	for range hosts {
		c.add(part, serverOptions)
	}
	return c
}

func (c *cluster) add(part simnic.Part, serverOptions string) {
	host := c.fabric.Host(fmt.Sprint("n", len(c.hosts)), part)
	host.SetLink(cable)
	server := simnic.Serve(c.t, host.Cmd(lab.Ours.Cmd("ib_serve --bind_source_ip 127.0.0.1 %s", serverOptions)))
	c.hosts, c.servers = append(c.hosts, host), append(c.servers, server)
	c.names = append(c.names, fmt.Sprint("127.0.0.1:", server.Port))
}

// A story is all that a run has told.
type story struct {
	*cluster
	*finding.Outcome
	steps []finding.Step
	err   error
}

func (*story) Gathering(int, int)                  {}
func (*story) Began(*finding.Fabric) error         { return nil }
func (*story) Absent(finding.Absence) error        { return nil }
func (*story) Warn(string)                         {}
func (*story) Close(*finding.Outcome, error) error { return nil }

func (s *story) Stepped(step *finding.Step) error {
	kept := *step
	kept.Flows = slices.Clone(step.Flows)
	s.steps = append(s.steps, kept)
	if s.stepped != nil {
		s.stepped(step)
	}
	return nil
}

func (c *cluster) try(line string) *story {
	c.t.Helper()
	options, err := fabric.Parse(append(strings.Fields(line), "--hosts", strings.Join(c.names, ",")))
	if err != nil {
		c.t.Fatal(err)
	}
	s := &story{cluster: c}
	s.Outcome, s.err = options.Lead(c.ctx, nil, s)
	return s
}

// plain calls the hosts n0, n1 and so on.
func (c *cluster) plain(text string) string {
	for i, name := range c.names {
		text = strings.ReplaceAll(text, name, fmt.Sprint("n", i))
	}
	return text
}

func (c *cluster) run(line string) *story {
	c.t.Helper()
	s := c.try(line)
	if s.err != nil {
		c.t.Fatal(s.err)
	}
	return s
}

func (c *cluster) refuses(line, want string) {
	c.t.Helper()
	if err := c.try(line).err; err == nil || !strings.Contains(c.plain(err.Error()), want) {
		c.t.Errorf("%s: got %v, want %s", line, err, want)
	}
}

// finds checks the beginning of each culprit's charge, and then of each absence.
func (s *story) finds(want ...string) *story {
	s.t.Helper()
	var got []string
	for _, judged := range []*finding.Judged{&s.Reach, &s.Survey, &s.Capacity} {
		for _, c := range judged.Culprits {
			got = append(got, s.plain(judged.Summary(c)+": "+judged.Evidence(c, "")))
		}
	}
	for _, a := range s.Outcome.Absent {
		got = append(got, s.plain(a.Name+": "+a.Reason))
	}
	if !slices.EqualFunc(got, want, strings.HasPrefix) {
		s.t.Errorf(" got %q\nwant %q\n%+v", got, want, s.failures())
	}
	return s
}

func (s *story) survey() []finding.Step {
	return slices.DeleteFunc(slices.Clone(s.steps), func(step finding.Step) bool {
		return step.Phase != finding.Survey
	})
}

// measures checks the flows of the survey that had figures: "01" is that from n0 to n1.
func (s *story) measures(want string) *story {
	s.t.Helper()
	var got []string
	for _, step := range s.survey() {
		for _, f := range step.Flows {
			if f.Messages > 0 && (f.Gbps > 0) != (f.Latency != nil && f.Latency.P50 > 0) {
				got = append(got, s.plain(s.Endpoints[f.From].Host)[1:]+s.plain(s.Endpoints[f.To].Host)[1:])
			}
		}
	}
	slices.Sort(got)
	if strings.Join(got, " ") != want {
		s.t.Errorf("measured %q, want %s\n%+v", got, want, s.failures())
	}
	return s
}

func (s *story) failures() (reasons []string) {
	for _, step := range s.steps {
		for _, f := range step.Flows {
			if f.Failure != "" {
				reasons = append(reasons, f.Failure)
			}
		}
	}
	return reasons
}
