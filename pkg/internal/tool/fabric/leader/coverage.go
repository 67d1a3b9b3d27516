package leader

import (
	"fmt"
	"slices"
	"strings"

	"github.com/perftest-go/perftest-go/pkg/internal/config"
	"github.com/perftest-go/perftest-go/pkg/internal/device/counter"
	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/blame"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

// This file says what a verdict covers: its standards, what was not checked, and what stayed open.

func (l *leader) cover(scope, summary, evidence string) {
	statement := record.Coverage{Scope: scope, Summary: summary, Evidence: evidence}
	l.outcome.Coverage = append(l.outcome.Coverage, statement)
}

const allPorts = "all ports"

// portNames names the endpoints for which a condition holds. It returns "" if there are none.
func (l *leader) portNames(holds func(id int) bool) string {
	var names []string
	for id, e := range l.outcome.Endpoints {
		if holds(id) {
			names = append(names, e.String())
		}
	}
	if len(names) == len(l.outcome.Endpoints) {
		return allPorts
	}
	return finding.Listed(names)
}

// coverRun adds the statements of a run that has finished.
func (l *leader) coverRun() {
	l.coverOpenQuestions()
	l.coverComparison()
	l.coverRates()
	l.coverLoss()
	l.coverPaths()
	l.coverCables()
}

func (l *leader) coverOpenQuestions() {
	o := &l.outcome
	var hosts []string
	for m := range l.shortOfCPU {
		hosts = append(hosts, m.name)
	}
	slices.Sort(hosts)
	moreCPU := fmt.Sprintf("Give the agents on %s idle CPUs, up to one for each flow that they have at once "+
		"(srun --cpus-per-task); or send larger messages, or test fewer ports with -d",
		finding.Listed(slices.Compact(hosts)))
	var limited []string
	if flows := o.Survey.Limited; flows > 0 {
		limited = append(limited, finding.Count(flows, "flow")+" of the pattern")
	}
	if flows := o.Labelled.Limited + o.Capacity.Limited; flows > 0 {
		limited = append(limited, finding.Count(flows, "flow")+" of later checks")
	}
	if limited != nil {
		l.cover(record.Inconclusive, "the hosts' CPUs limited "+strings.Join(limited, " and ")+
			", so their figures say nothing of the fabric", moreCPU)
	}
	unread := l.portNames(func(id int) bool { return l.unread[id] })
	for i, check := range o.Checks {
		if l.Rules[i].Counter() != "" && unread != "" {
			l.cover(record.Inconclusive, check.Rule+": a counter of "+unread+" could not be read throughout",
				"Run it again")
		}
		if check.Limited > 0 && l.Rules[i].OfTotal() {
			l.cover(record.Inconclusive, check.Rule+" may have been missed only for lack of CPU", moreCPU)
		} else if check.Limited > 0 {
			l.cover(record.Inconclusive, fmt.Sprintf("%s may have missed %s only for lack of CPU",
				finding.Count(check.Limited, "flow"), check.Rule), moreCPU)
		}
		if check.Brief > 0 {
			l.cover(record.Inconclusive, fmt.Sprintf("%s had too few round trips for %s",
				finding.Count(check.Brief, "flow"), check.Rule), "Raise -D")
		}
	}
	flows := o.Survey.Untested + o.Labelled.Untested + o.Capacity.Untested
	if l.samplesCables() { // or else each cable's state tells
		flows += o.Paths.Untested
	}
	if flows > 0 {
		l.cover(record.Inconclusive, finding.Count(flows, "bad flow")+" had too many suspects to retest them all",
			"Give --topology the cables and the forwarding tables, so that flows which share cables can be told "+
				"from faults; or test fewer hosts")
	}
	healthy := l.unblamed()
	unshown := l.portNames(func(id int) bool { return healthy[id] && !l.capacities[id].shown() })
	if unshown == "" {
		return
	}
	advice := "Run pairs between those ports and a sound host, while nothing else runs on them"
	if len(hosts) > 0 {
		advice = moreCPU
	}
	missed := unshown + " did not reach the rate of the standard"
	if unshown == allPorts {
		missed = "no port reached the rate of the standard in both directions"
	}
	l.cover(record.Inconclusive, missed+", and no retest showed a fault", advice)
}

func (l *leader) coverComparison() {
	standard := fmt.Sprintf("%.0f%% of the usual bandwidth", 100*blame.SlowBandwidth)
	if l.Config.Metric == config.Latency {
		standard = fmt.Sprintf("at most %g times the usual latency", blame.SlowLatency)
	}
	l.cover(record.Standard, "each flow gets through, with "+standard+" of similar ports", "")
}

func (l *leader) coverRates() {
	if why := WhyNotFilling(l.Config); why != "" {
		l.cover(record.NotChecked, "the ports' rates, since "+why, "")
		return
	}
	ports := map[string]int{}
	var rates []string
	for _, c := range l.capacities {
		if rate := fmt.Sprintf("%.4g Gb/s", c.needed); c.needed > 0 {
			ports[rate]++
			if ports[rate] == 1 {
				rates = append(rates, rate)
			}
		}
	}
	for i, rate := range rates {
		rates[i] = rate + " for " + finding.Count(ports[rate], "port")
	}
	if rates != nil {
		const standard = "each port sends and receives %.0f%% of what its link and its slot allow: %s"
		l.cover(record.Standard, fmt.Sprintf(standard, 100*blame.LeastShare, finding.Listed(rates)), "")
	}
	software := func(id int) bool { return l.agentPorts[id].described().Software }
	if names := l.portNames(software); names != "" {
		l.cover(record.NotChecked, "the rate of "+names+": a software device has no true rate, so none was applied", "")
	}
	paired := l.paired()
	unrated := func(id int) bool { return paired[id] && !software(id) && l.capacities[id].needed == 0 }
	if names := l.portNames(unrated); names != "" {
		l.cover(record.NotChecked, "the rate of "+names+": the driver gives none, there or at the other end",
			"State one with --require, such as 'bw>=180Gbps'")
	}
}

// paired reports for each endpoint whether another endpoint shares its rail.
func (l *leader) paired() []bool {
	paired := make([]bool, len(l.agentPorts))
	for _, rail := range byRail(l.outcome.Endpoints) {
		for _, id := range rail {
			paired[id] = len(rail) > 1
		}
	}
	return paired
}

func (l *leader) coverLoss() {
	if !l.Config.Reliable() {
		l.cover(record.Standard, "no message is lost", "")
		return
	}
	uncounted := l.portNames(func(id int) bool {
		return l.unread[id] || !slices.Contains(l.outcome.Ports[id].Counters, counter.Retransmits)
	})
	if uncounted != allPorts {
		l.cover(record.Standard, "no flow retransmits or has damaged packets when it runs alone", "")
	}
	if uncounted != "" {
		l.cover(record.NotChecked, "loss at "+uncounted+", where no counter of retransmissions could be read", "")
	}
}

func (l *leader) coverPaths() {
	o, paired := &l.outcome, l.paired()
	if names := l.portNames(func(id int) bool { return !paired[id] }); names != "" {
		l.cover(record.NotChecked, names+": no other host has a port on that rail (see --cross-rail)", "")
	}
	all, surveyed := 0, make([]bool, len(l.agentPorts))
	for _, rail := range byRail(o.Endpoints) {
		all += len(rail) * (len(rail) - 1)
	}
	for _, sample := range o.Survey.Samples {
		surveyed[sample.From], surveyed[sample.To] = true, true
	}
	if left := all - len(o.Survey.Samples); left > 0 && l.Pattern != pattern.Cables {
		l.cover(record.NotChecked, fmt.Sprintf("%d of the %d paths between the ports of a rail", left, all), "")
	}
	healthy := l.unblamed()
	idle := l.portNames(func(id int) bool { return paired[id] && healthy[id] && !surveyed[id] })
	if idle != "" && l.Pattern != pattern.Pairs {
		summary := fmt.Sprintf("%s under load from the others: %s has no flow there", idle, l.Pattern)
		l.cover(record.NotChecked, summary, "")
	}
	if len(l.probesShareCPU) > 0 {
		names := l.portNames(func(id int) bool { return l.probesShareCPU[l.agentPorts[id].agent] })
		l.cover(record.NotChecked, "latency under load from "+names+": the probes there had to share a CPU", "")
	}
}

// coverUnused names the ports that are down, but show no sign that they should be up.
func (l *leader) coverUnused(unused []unusedPort, hosts int) {
	var labels []string
	byLabel := map[string][]unusedPort{}
	for _, p := range unused {
		if byLabel[p.label] == nil {
			labels = append(labels, p.label)
		}
		byLabel[p.label] = append(byLabel[p.label], p)
	}
	for _, label := range labels {
		var names []string
		for _, p := range byLabel[label] {
			names = append(names, p.host)
		}
		where := finding.Listed(names)
		if len(names) == hosts {
			where = "every host"
		}
		l.cover(record.NotChecked, fmt.Sprintf("%s, which is out of use on %s", label, where), byLabel[label][0].why)
	}
}
