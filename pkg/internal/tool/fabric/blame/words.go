package blame

import (
	"fmt"
	"slices"
	"strings"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology"
)

// Name names the part.
func (s *Survey) Name(c Culprit) string {
	if c.IsLocated() {
		return s.nameBetweenEndpoints(c)
	}
	first := s.Endpoints[c.Endpoints[0]]
	switch {
	case c.Scope == Host:
		return first.Host
	case c.Scope == Rail:
		return fmt.Sprintf("the whole rail of %v", first)
	case c.Scope == Endpoint:
		return first.String()
	case c.Direction == BothWays:
		return fmt.Sprintf("the path between %v and %v", first, s.Endpoints[c.Endpoints[1]])
	default:
		return fmt.Sprintf("the path from %v to %v", first, s.Endpoints[c.Endpoints[1]])
	}
}

func (s *Survey) nameBetweenEndpoints(c Culprit) string {
	m := s.Fabric.Map()
	if c.Scope == Switch && strings.Contains(m.Switches[c.Switch].Name, " of ") { // as traces name it
		return m.Switches[c.Switch].Name
	}
	if c.Scope == Switch {
		return "the switch " + m.Switches[c.Switch].Name
	}
	if c.Parallel {
		return "one of the cables " + m.Describe(c.Cables[0], c.Direction == BothWays)
	}
	return s.nameCables(c.Cables, c.Direction == BothWays)
}

func (s *Survey) nameCables(ids []topology.CableID, bothWays bool) string {
	var cables []string
	for _, id := range ids {
		cables = append(cables, "the cable "+s.Fabric.Map().Describe(id, bothWays))
	}
	return strings.Join(cables, " or ")
}

// Summary says in a few words what is wrong with the part.
func (s *Survey) Summary(c Culprit) string {
	summary := s.Name(c) + [...]string{" is dead", " loses packets", " is slow", " misses --require"}[c.Fault]
	if c.PassesSmall {
		summary = s.Name(c) + " drops large packets"
	}
	switch {
	case c.BetweenSwitches:
		summary += ": between the switches, not located"
	case c.Direction != BothWays && c.Scope != Link && c.Scope != Cable:
		summary += " when " + string(c.Direction)
	}
	if len(c.Rivals) > 0 {
		summary += ", or the fault is in " + s.nameRivals(c)
	}
	return summary
}

func (s *Survey) nameRivals(c Culprit) string {
	const mostNamed = 2
	if m := s.Fabric.Map(); len(c.Rivals) > mostNamed {
		return "a cable on the way to or from its leaf, " + m.Switches[m.Leaves[c.Endpoints[0]]].Name
	}
	return s.nameCables(c.Rivals, false)
}

// Evidence says why it is blamed, after what to check if the name leaves that open. The preface, such as "in the
// quick pass, ", goes before the experiments.
func (s *Survey) Evidence(c Culprit, preface string) string {
	evidence := preface + s.experiments(c)
	if s.mayBeItsLeafsCable(c) { // the manual's Slurm health check looks for these words
		evidence += ". If it is the only tested port of its leaf, the cable into that leaf may be at fault instead. " +
			"To tell which, run it again with --topology"
	}
	if advice := s.advice(c); advice != "" {
		return advice + " " + strings.ToUpper(evidence[:1]) + evidence[1:]
	}
	return evidence
}

func (s *Survey) advice(c Culprit) string {
	switch {
	case c.PassesSmall:
		return "Small messages pass, so check its MTU."
	case len(c.Rivals) > 0:
		return "To tell which, test it with another host of its leaf."
	case c.Scope == Switch && len(c.Cables) > 0:
		var senders []string
		for _, id := range c.Cables {
			senders = append(senders, s.Fabric.Map().Switches[s.Fabric.Map().Cables[id].From].Name)
		}
		return fmt.Sprintf("Traces end after these switches: %s. Look for a dead neighbour that they share, "+
			"or else for a dead cable at each.", strings.Join(senders, ", "))
	case c.Scope == Cable:
		return "Check the transceivers, speed and error counters at both ends."
	default:
		return ""
	}
}

func (s *Survey) experiments(c Culprit) string {
	if c.Parallel {
		return "Some flows that crossed them alone were bad each time, and have nothing else in common: " +
			s.list(c.Alone, true)
	}
	if c.Avoiding != nil {
		evidence := fmt.Sprintf("%d of %d flows that crossed it alone were bad: %s. "+
			"Flows that avoided it were healthy: %s",
			c.Bad, c.Of, s.list(c.Alone, true), s.list(c.Avoiding, false))
		if c.Scope == Cable && len(c.Cables) > 1 {
			evidence += ". No path tells these cables apart"
		}
		return evidence
	}
	surveyed := s.show(Sample{Figure: c.Figure, Dead: c.Figure == 0}, c.Errors)
	evidence := fmt.Sprintf("%d of %d flows: %s", c.Bad, c.Of, surveyed)
	switch {
	case c.Fault == Dead || c.Usual == 0:
	case s.Attainable != nil:
		evidence += ", where the link and the slot allow " + s.figure(c.Usual)
	default:
		evidence += ", where " + s.figure(c.Usual) + " is usual"
	}
	if len(c.Alone) == 0 {
		return evidence + "; not retested"
	}
	return evidence + "; alone: " + s.list(c.Alone, c.Scope == Link)
}

// list shows the first few of some flows. withPorts adds the UDP source port, by which a switch's operator can look
// a flow up.
func (s *Survey) list(samples []Sample, withPorts bool) string {
	var flows []string
	for _, sample := range samples[:min(len(samples), retestedFlows)] {
		flow := fmt.Sprintf("%v to %v", s.Endpoints[sample.From], s.Endpoints[sample.To])
		if label := s.Labels.Of(sample.Flow); label != 0 && withPorts {
			flow += fmt.Sprintf(" (UDP source port %d)", pattern.SourcePort(label))
		}
		flows = append(flows, flow+" "+s.show(sample, uint64(sample.Errors)))
	}
	return strings.Join(slices.Compact(flows), ", ")
}

func (s *Survey) show(sample Sample, errors uint64) string {
	switch {
	case sample.Dead:
		return "no traffic"
	case errors == 1:
		return s.figure(sample.Figure) + " with 1 retransmission or loss"
	case errors > 1:
		return fmt.Sprintf("%s with %d retransmissions or losses", s.figure(sample.Figure), errors)
	default:
		return s.figure(sample.Figure)
	}
}

func (s *Survey) figure(value float32) string {
	switch {
	case !s.Latency:
		return fmt.Sprintf("%.4g Gb/s", value)
	case value >= 1000: // %.4g would print an exponent from 10000 on
		return fmt.Sprintf("%.0f us", value)
	default:
		return fmt.Sprintf("%.4g us", value)
	}
}
