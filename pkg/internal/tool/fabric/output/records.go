package output

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/perftest-go/perftest-go/pkg/internal/config"
	"github.com/perftest-go/perftest-go/pkg/internal/device/counter"
	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/output/recorder"
	"github.com/perftest-go/perftest-go/pkg/internal/output/require"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/blame"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

const tool = "ib_fabric"

func (out *Output) addFabric() {
	f, cfg := out.fabric, out.fabric.Config
	out.add(&record.Run{
		Head: out.head(), Tool: tool, Pattern: string(f.Pattern), Test: cfg.Tool(),
		Arguments: out.options.Arguments, Options: recorder.OptionsOfFlows(cfg),
	})
	for id, e := range f.Endpoints {
		out.add(&record.Endpoint{
			Head: out.head(), Host: e.Host, Device: e.Device, Rail: e.Rail, Like: &e.Like, Setup: &f.Ports[id],
			Memory: f.Ports[id].Memory,
		})
	}
}

func (out *Output) ends(flow pattern.Flow) record.Ends {
	from, to := &out.fabric.Endpoints[flow.From], &out.fabric.Endpoints[flow.To]
	return record.Ends{
		FromHost: from.Host, FromDevice: from.Device, ToHost: to.Host, ToDevice: to.Device, Rail: from.Rail,
	}
}

func (out *Output) names(ids []pattern.ID) (names []string) {
	for _, id := range ids {
		names = append(names, out.fabric.Endpoints[id].String())
	}
	return names
}

// finite returns nil for NaN and infinity, which are no measurements and which JSON cannot hold.
func finite(value *float64) *float64 {
	if value == nil || math.IsNaN(*value) || math.IsInf(*value, 0) {
		return nil
	}
	return value
}

func (out *Output) addStep(s *finding.Step) {
	head, stage := out.head(), record.Stage{Phase: string(s.Phase), Round: s.Round}
	flow, counters := new(record.Flow), &record.Counters{Total: map[string]uint64{}}
	for i := range s.Flows {
		f := &s.Flows[i]
		*flow = record.Flow{Head: head, Stage: stage, Ends: out.ends(f.Flow), Reason: f.Failure}
		flow.SizeBytes, flow.CPUWait = f.Size, int(f.CPUWait)
		if f.Label != 0 {
			flow.FlowLabel, flow.AckFlowLabel = int(f.Label), int(f.AckLabel)
			flow.UDPSourcePort = pattern.SourcePort(f.Label)
		}
		if len(out.files) > 0 { // only files need the figures: the report gets them from the leader's samples
			measured := f.Record()
			flow.Traffic, flow.Lost = measured.Traffic, measured.Lost
			flow.Gbps, flow.Mpps = finite(flow.Gbps), finite(flow.Mpps)
			if out.count(f, counters.Total) {
				flow.Counters = counters
			}
		}
		out.add(flow)
	}
	for _, p := range s.Probes {
		idle, loaded := record.LatencyOf(p.Idle), record.LatencyOf(p.Loaded)
		out.add(&record.Probe{Head: head, Stage: stage, Ends: out.ends(p.Flow), Idle: idle, Loaded: loaded})
	}
	if s.Phase != finding.Survey {
		return
	}
	total := &record.Total{Head: head, Stage: stage, Flows: len(s.Flows)}
	if s.Window > 0 {
		total.Seconds = &s.Window
	}
	if s.Window > 0 && out.fabric.Config.Metric == config.Bandwidth {
		total.Gbps = finite(&s.Gbps)
	}
	if s.Fairness > 0 {
		total.Fairness = finite(&s.Fairness)
	}
	out.add(total)
}

// count fills a map with the counters that grew, and reports whether it has any. It includes retransmits at 0 if
// the sender has that counter. The other zeros would make a file of millions of flows half as large again.
func (out *Output) count(f *finding.Flow, into map[string]uint64) (some bool) {
	clear(into)
	for i, name := range counter.Names {
		always := name == counter.Retransmits && f.Failure == ""
		if f.Counters[i] > 0 || always && slices.Contains(out.fabric.Ports[f.From].Counters, name) {
			into[name] = f.Counters[i]
		}
	}
	return len(into) > 0
}

func (out *Output) addOutcome(outcome *finding.Outcome, failed bool) {
	o, head := record.Of(*outcome), out.head()
	o.CutShort = o.CutShort || failed
	out.addAudit(o)
	for _, check := range o.Checks {
		var misses []string
		for _, miss := range check.Misses[:min(len(check.Misses), shownMisses)] {
			where := fmt.Sprintf("%v to %v", o.Endpoints[miss.From], o.Endpoints[miss.To])
			if require.IsOfTotal(check.Rule) {
				where = "the step with " + where
			}
			misses = append(misses, where+": "+miss.Found)
		}
		out.add(&record.Rule{
			Head: head, Rule: check.Rule, Passed: check.Of > 0 && check.Missed+check.Limited+check.Brief == 0,
			Flows: check.Of, BadFlows: check.Missed, Evidence: strings.Join(misses, "; "),
		})
	}
	out.addTopology(o, head)
	for _, c := range out.culprits(o) {
		c.Head, c.Setup = head, setupOf(o, c.Endpoints)
		out.add(c.Culprit)
	}
	for _, statement := range o.Coverage {
		statement.Head = head
		out.add(&statement)
	}
	outlier := new(record.Outlier)
	verdict := out.report.conclude(o, func(sample blame.Sample, fault blame.Fault) {
		*outlier = record.Outlier{
			Head: head, Ends: out.ends(sample.Flow), Fault: fault.String(), Errors: int(sample.Errors),
			FlowLabel: int(o.Labels.Of(sample.Flow)),
		}
		out.add(outlier)
	})
	verdict.Head = out.head()
	out.add(verdict)
}

const shownMisses = 3

type culprit struct {
	*record.Culprit
	fault   blame.Fault
	located bool
}

// culprits returns the culprits of all phases. A part that several phases blame is named once, for its most serious
// fault.
func (out *Output) culprits(o *finding.Outcome) (all []culprit) {
	at := map[string]int{}
	addPhase := func(phase finding.Phase, j *finding.Judged, preface string) {
		for _, c := range j.Culprits {
			found := culprit{&record.Culprit{
				Stage: record.Stage{Phase: string(phase)},
				Part:  j.Name(c), Scope: string(c.Scope), Endpoints: out.names(c.Endpoints),
				Fault: c.Fault.String(), Direction: string(c.Direction), Flows: c.Of, BadFlows: c.Bad,
				Summary: j.Summary(c), Evidence: j.Evidence(c, preface),
			}, c.Fault, c.IsLocated()}
			if c.IsLocated() { // a script that drains the hosts of a culprit must find none
				found.Endpoints = []string{}
			}
			for _, id := range slices.Concat(c.Cables, c.Rivals) {
				found.Group = append(found.Group, endsOf(o.Map, id))
				if c.Scope != blame.Switch {
					found.CableEnds = found.Group[0]
				}
			}
			if len(found.Group) == 1 {
				found.Group = nil
			}
			i, again := at[found.Part]
			if !again || all[i].Phase == found.Phase {
				at[found.Part], all = len(all), append(all, found)
				continue
			}
			if found.fault < all[i].fault {
				all[i], found = found, all[i]
			}
			all[i].Evidence += ". Also " + found.Evidence
		}
	}
	addPhase(finding.Survey, &o.Survey, "")
	addPhase(finding.Cables, &o.Paths, "")
	addPhase(finding.Labels, &o.Labelled, "with other flow labels, ")
	addPhase(finding.Capacity, &o.Capacity, "with several QPs, ")
	addPhase(finding.Reach, &o.Reach, "in the quick pass, ")
	slices.SortStableFunc(all, func(a, b culprit) int { return cmp.Compare(a.rank(), b.rank()) })
	return all
}

// rank puts cables and switches first, since one of them spoils the flows of many hosts.
func (c culprit) rank() blame.Fault {
	if c.located {
		return c.fault - blame.Healthy
	}
	return c.fault
}
