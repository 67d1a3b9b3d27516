package monitor

import (
	"fmt"
	"slices"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
)

// This file follows the hosts. Whatever is wrong with one is an absence, and never a culprit.

const (
	silentAfter = 2 * second  // without an answer
	starvedFrom = time.Second // of an agent's lateness

	// An absence that begins so soon after another ends only after so long without trouble. A host that is starved
	// again and again then has two events, and not thousands.
	steadyAfter = 10 * second

	// The reason for an absence changes quickly while a host restarts. One that lasts is told, such as a wrong token.
	reasonAfter, mostReasons = 60 * second, 4
)

type host struct {
	index     int
	name      string
	heardOf   bool                // it has joined, or a call has failed
	spare     bool                // another has its ports
	inventory *protocol.Inventory // nil while it is not connected
	ports     []*port             // by their places in the inventory; nil until their state is known

	returned poll // when it last joined after an absence
	answered poll
	late     time.Duration // since the last judgement
	absence  *absence
	troubled poll // the last of its previous absence

	// The probes to it and from it are left out through this poll, since its adapter may have been held up with it.
	// That of a paused virtual machine is, and so is Soft-RoCE.
	heldUp poll

	toTrace, tracing []pattern.Flow
	tracingQPNs      []uint32
	surveying        bool // a survey waits for those traces
}

type absence struct {
	began, lastTime time.Time
	last            poll
	relapse         bool          // it has begun soon after another
	latest          time.Duration // the agent's greatest lateness
	reasons         []string      // that have been told
	told            poll
}

func (h *host) portAt(index uint8) *port {
	if int(index) >= len(h.ports) {
		return nil
	}
	return h.ports[index]
}

// Joined takes a host that has connected, for the first time or again. No two hosts may have the same name.
func (m *Monitor) Joined(index int, name string, inventory *protocol.Inventory) {
	h := m.hosts[index]
	if h.absence != nil {
		h.returned = m.poll
	}
	if h.absence != nil && h.name != name { // a rank is known by its number until it has come
		m.endAbsence(h)
	}
	h.name, h.heardOf, h.inventory, h.answered = name, true, inventory, m.poll
	h.ports = make([]*port, len(inventory.Ports))
	for id, p := range m.ports {
		isIt := func(listed protocol.Port) bool { return listed.Label() == m.endpoints[id].Device }
		if p.host == h && p.inUse && !slices.ContainsFunc(inventory.Ports, isIt) {
			p.state.Unable = "its host has come back without it; restart the host's agent once the device is there"
		}
	}
}

// Spare takes a host that is not needed, since another has its ports.
func (m *Monitor) Spare(index int) {
	h := m.hosts[index]
	if h.absence != nil {
		m.endAbsence(h)
	}
	h.heardOf, h.spare = true, true
}

// Lost takes a host whose connection has ended, or which could not be called.
func (m *Monitor) Lost(index int, reason string, now time.Time) {
	h := m.hosts[index]
	m.now = now
	began := now
	switch answered := m.timeOf(h.answered); {
	case m.began.IsZero():
	case !h.heardOf: // the first call has waited for it
		began = m.began
	case h.inventory != nil && !answered.IsZero() && now.Sub(answered) >= starvedFrom: // as when the leader was stopped
		began = answered
	}
	m.noteAbsence(h, began, reason)
	a := h.absence
	if m.poll-a.told >= reasonAfter && len(a.reasons) < mostReasons && !slices.Contains(a.reasons, reason) {
		a.reasons, a.told = append(a.reasons, reason), m.poll
		m.note(record.NotChecked, h.name+" is still not watched: "+reason)
	}
	for _, p := range h.ports {
		if p != nil {
			m.leave(p)
		}
	}
	h.heardOf, h.inventory, h.ports, h.toTrace, h.tracing, h.surveying = true, nil, nil, nil, nil, false
}

func (m *Monitor) silent(h *host) bool { return m.poll-h.answered > silentAfter }

func (m *Monitor) judgeHosts() {
	for _, h := range m.hosts {
		switch {
		case h.inventory == nil && h.absence != nil:
			h.absence.last, h.absence.lastTime = m.poll, m.now
		case h.inventory == nil:
		case m.silent(h):
			m.noteAbsence(h, m.timeOf(h.answered+1),
				"it does not answer: it is stopped, starved of CPU, or cut off from the leader")
		case h.late >= starvedFrom:
			m.noteAbsence(h, m.now.Add(-h.late),
				fmt.Sprintf("it was stopped or starved of CPU for %s", seconds(h.late)))
		case h.absence == nil:
		case h.answered > h.absence.last && (!h.absence.relapse || m.poll-h.absence.last >= steadyAfter):
			m.endAbsence(h)
		}
		if h.late >= starvedFrom && h.absence != nil {
			h.absence.latest = max(h.absence.latest, h.late)
		}
		h.late = 0
		if m.ending && h.absence != nil && h.inventory != nil && !m.silent(h) {
			m.endAbsence(h)
		}
	}
}

func (m *Monitor) noteAbsence(h *host, began time.Time, reason string) {
	if h.absence == nil {
		h.absence = &absence{began: began, reasons: []string{reason}, told: m.poll}
		h.absence.relapse = m.poll-h.troubled < steadyAfter
		m.absences++
		var endpoints []string
		for _, p := range h.ports {
			if p != nil {
				endpoints = append(endpoints, p.name)
			}
		}
		m.Tell(&record.Absence{Part: h.name, Reason: reason, Endpoints: endpoints})
	}
	h.absence.last, h.absence.lastTime = m.poll, m.now
}

func (m *Monitor) endAbsence(h *host) {
	a, evidence := h.absence, ""
	if a.latest > 0 {
		evidence = fmt.Sprintf("it was stopped or starved of CPU for up to %s at a time", seconds(a.latest))
	}
	m.tellBack(h.name, ScopeHost, a.began, a.lastTime, evidence)
	h.absence, h.troubled = nil, a.last
}

func (m *Monitor) tellBack(part, scope string, began, ended time.Time, evidence string) {
	m.Tell(&record.Recovered{
		Part: part, Scope: scope, Fault: Absent, Began: record.Timestamp(began), Seconds: ended.Sub(began).Seconds(),
		Summary: fmt.Sprintf("%s is back after %s", part, seconds(ended.Sub(began))), Evidence: evidence,
	})
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f s", d.Seconds()) }
