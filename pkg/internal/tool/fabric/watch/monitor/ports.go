package monitor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/device/counter"
	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/finding"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
)

// This file follows what the agents say of their ports: their states, and their counters.

// ErrorCounters are the counters whose growth is an event.
var ErrorCounters = []string{counter.LinkFlaps, counter.Damaged, counter.Discards, counter.Retransmits}

const (
	growthPause = 600 * second // between two events of a port's counters, unless its link has flapped
	bootFor     = 60 * second  // for which the links of a host that has returned may still be coming up
	idleAfter   = 120 * second // without a judged probe, after which a port is told as not watched
)

type port struct {
	id        pattern.ID
	name      string
	host      *host
	index     uint8 // in the host's inventory
	described protocol.Port
	state     protocol.PortState

	up, everUp   bool
	upSinceJoin  bool
	inUse        bool                  // it is meant to be up
	lastJudged   poll                  // of its probes; or else the last in which none could be expected
	address      protocol.ProbeAddress // the last that it had while it was up
	fresh        bool                  // its paths are not known under that address yet
	inSurvey     bool
	blindThrough poll
	trouble      *trouble

	out, in   []*stream
	reordered bool // its agent lacks a change of out

	sent, received locate.Loss
	counters       finding.Counters
	untold         finding.Counters
	growthTold     poll
}

// A trouble is a port that is down, that its agent cannot use, or none of whose probes are judged.
type trouble struct {
	began, lastSeen time.Time
	last            poll // in which it was seen
	down            bool
}

func (m *Monitor) takeState(h *host, state protocol.PortState) {
	p := h.ports[state.Port]
	if p == nil {
		if p = m.portOf(h, state.Port); p == nil {
			return
		}
		h.ports[state.Port], p.host, p.index, p.described = p, h, state.Port, h.inventory.Ports[state.Port]
		p.upSinceJoin = false
	}
	m.leave(p)
	p.state, p.up = state, state.Down == "" && state.Unable == "" && state.Address.GID.IsValid()
	if p.up && p.address != state.Address {
		p.address, p.fresh, m.arrived = state.Address, true, m.poll
	}
	p.everUp, p.upSinceJoin = p.everUp || p.up, p.upSinceJoin || p.up
}

// leave ends a port's streams, with whatever has not been judged of them.
func (m *Monitor) leave(p *port) {
	for _, s := range slices.Concat(p.out, p.in) {
		m.closeStream(s)
	}
	p.up, p.inSurvey, p.state = false, false, protocol.PortState{}
}

// portOf finds a port that has been here before, or adds it.
func (m *Monitor) portOf(h *host, index uint8) *port {
	e := pattern.Endpoint{Host: h.name, Device: h.inventory.Ports[index].Label()}
	if p := m.portNamed[e.String()]; p != nil || len(m.ports) == pattern.MaxEndpoints {
		return p
	}
	if !m.CrossRail {
		e.Rail = m.railOf(h.inventory.Ports, index)
	}
	p := &port{id: pattern.ID(len(m.ports)), name: e.String()}
	m.ports, m.endpoints, m.portNamed[p.name] = append(m.ports, p), append(m.endpoints, e), p
	return p
}

// railOf gives ports of one name one rail. A new name gets the rail of its place, unless another port of its host has
// that rail by name.
func (m *Monitor) railOf(ports []protocol.Port, index uint8) int {
	label := ports[index].Label()
	if rail, known := m.rails[label]; known {
		return rail
	}
	rail := int(index)
	for i := range ports {
		if other, known := m.rails[ports[i].Label()]; known && other == int(index) {
			rail = protocol.MaxPorts + len(m.rails)
		}
	}
	m.rails[label] = rail
	return rail
}

func (m *Monitor) judgePorts() {
	upOnRail := map[int]int{}
	for id, p := range m.ports {
		if p.everUp {
			upOnRail[m.endpoints[id].Rail]++
		}
	}
	for id, p := range m.ports {
		p.inUse = p.everUp || p.described.SignOfUse != "" || 2*upOnRail[m.endpoints[id].Rail] > len(m.hosts)
		booting := !p.upSinceJoin && m.poll-p.host.returned < bootFor
		if p.lastJudged == 0 || !p.up || p.host.absence != nil || m.schedule != nil && m.surveyEnded == 0 {
			p.lastJudged = m.poll
		}
		idle := m.poll-p.lastJudged >= idleAfter
		switch t := p.trouble; {
		case t == nil && p.state.Down != "" && p.inUse && !booting:
			p.trouble = &trouble{began: m.timeOf(m.poll), down: true}
			m.Tell(&record.Culprit{
				Part: p.name, Scope: ScopeEndpoint, Endpoints: []string{p.name}, Fault: Down,
				Summary: p.name + " is down", Evidence: p.state.Down,
				Began: record.Of(record.Timestamp(p.trouble.began)),
			})
		case t == nil && p.state.Unable != "":
			p.trouble = &trouble{began: m.now}
			m.Tell(&record.Absence{Part: p.name, Reason: p.state.Unable, Endpoints: []string{p.name}})
		case t == nil && idle:
			p.trouble = &trouble{began: m.timeOf(p.lastJudged)}
			m.Tell(&record.Absence{Part: p.name, Reason: m.whyIdle(p), Endpoints: []string{p.name}})
		case t != nil && t.down && p.up:
			m.tellRecovery(&record.Culprit{Part: p.name, Scope: ScopeEndpoint, Fault: Down},
				t.began, m.timeOf(m.poll), "")
			p.trouble = nil
		case t != nil && !t.down && (p.up && !idle && (m.poll-t.last >= steadyAfter || m.ending) || p.state.Down != ""):
			m.tellBack(p.name, ScopeEndpoint, t.began, t.lastSeen, "")
			p.trouble = nil
		}
		if p.trouble != nil && (!p.up || idle) {
			p.trouble.last, p.trouble.lastSeen = m.poll, m.now
		}
		m.tellGrowth(p)
	}
}

func (m *Monitor) whyIdle(p *port) string {
	isPartner := func(other *port) bool {
		return other.up && other.host != p.host && m.endpoints[other.id].Rail == m.endpoints[p.id].Rail
	}
	if !slices.ContainsFunc(m.ports, isPartner) {
		return "no other host has a port of its rail that is up; leave it out with -d, or give --cross-rail"
	}
	return "none of its probes has been judged for two minutes: its QP or its partners' keep breaking, " +
		"or all its paths cross faults"
}

func (p *port) takeGrowth(grown finding.Counters) {
	p.counters = p.counters.Plus(grown)
	for i, name := range counter.Names {
		if slices.Contains(ErrorCounters, name) {
			p.untold[i] += grown[i]
		}
	}
}

func (m *Monitor) tellGrowth(p *port) {
	pausing := p.growthTold != 0 && m.poll-p.growthTold < growthPause && !m.ending
	if p.untold == (finding.Counters{}) || pausing && p.untold.Of(counter.LinkFlaps) == 0 {
		return
	}
	total, words := map[string]uint64{}, []string{}
	for _, name := range ErrorCounters {
		if grown := p.untold.Of(name); grown > 0 {
			total[name], words = grown, append(words, fmt.Sprintf("%s +%d", name, grown))
		}
	}
	m.Tell(&record.Growth{
		Part: p.name, Summary: p.name + " counts errors: " + strings.Join(words, ", "),
		Counters: &record.Counters{Total: total},
	})
	p.untold, p.growthTold = finding.Counters{}, m.poll
}
