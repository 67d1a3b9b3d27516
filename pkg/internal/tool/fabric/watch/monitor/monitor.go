// Package monitor makes the decisions of ib_fabric watch: which paths to probe, which probes are lost, which part is at
// fault, and when it has recovered. It is pure. Its caller passes in the agents' messages and the time, and gets back
// messages for the agents, and records.
//
// Time is divided by polls. An agent that answers a poll has counted all that reached it before the poll did. So a
// probe is lost only if its sender has reported it, and its receiver has answered a poll that was sent well after
// that report. While a host does not answer, its probes are not judged at all.
package monitor

import (
	"errors"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/locate"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology/dump"
)

// TickPeriod is the least time between two calls of Tick. Every other tick polls, and the rest judge the answers.
const TickPeriod = 250 * time.Millisecond

// A poll is the number of a poll, and stands for the time from it to the next.
type poll = uint32

// second is a second in polls.
const second = poll(time.Second / (2 * TickPeriod))

// Options say what to watch.
type Options struct {
	Run       string   // which chooses the flow labels
	Hosts     []string // the other methods know a host by its place here
	Topology  *dump.Files
	CrossRail bool

	Send func(host int, m protocol.Message)
	Tell func(record.Record) // its head is left to the caller
}

// Monitor is the state of a watch. It is for one goroutine.
type Monitor struct {
	Options
	began  time.Time
	ending bool // nothing may wait for a later tick
	now    time.Time
	poll   poll
	polled bool               // in the last tick
	times  [history]time.Time // of the last polls

	hosts     []*host
	ports     []*port // by their IDs, which last as long as the watch
	endpoints []pattern.Endpoint
	portNamed map[string]*port
	rails     map[string]int // by the label of a port

	paths
	spraying
	streams    map[uint32]*stream
	lastStream uint32
	culprits   []*culprit
	unlocated  *unlocated

	judged   locate.Loss // all probes so far
	absences int         // of hosts, so far
}

// New returns a monitor to which no host has come yet.
func New(o Options) *Monitor {
	m := &Monitor{Options: o, portNamed: map[string]*port{}, rails: map[string]int{}, streams: map[uint32]*stream{}}
	m.poll = history                            // so that no span of polls begins below 0
	holds := make([]bool, pattern.MaxEndpoints) // a label does no harm where it chooses no path
	for id := range holds {
		holds[id] = true
	}
	m.labels, m.traceOf = pattern.NewLabels(o.Run, holds), map[pattern.Flow]int{}
	m.sample = map[pattern.Flow]*repeats{}
	for index, name := range o.Hosts {
		m.hosts = append(m.hosts, &host{index: index, name: name})
	}
	return m
}

// Tick moves the watch on. It fails only if the watch cannot begin.
func (m *Monitor) Tick(now time.Time) error {
	if m.began.IsZero() {
		m.began = now
	}
	m.now, m.polled = now, !m.polled
	if m.polled {
		m.poll++
		m.times[m.poll%history] = now
		order := &protocol.Poll{Number: m.poll}
		for _, h := range m.hosts {
			if h.inventory != nil {
				m.Send(h.index, order)
			}
		}
		return nil
	}
	m.judgeHosts()
	m.judgePorts()
	m.settle()
	m.judgeCulprits()
	m.judgeSample()
	if err := m.discover(); err != nil {
		return err
	}
	if m.fabric != nil {
		m.investigate()
		m.plan()
	}
	m.sendOrders()
	m.sendTraces()
	return nil
}

// End tells the events that were being held back, such as the return of a host that might have been starved again. A
// fault or an absence that still lasts gets no record. Only Verdict and Snapshot may be called after it.
func (m *Monitor) End(now time.Time) {
	m.now, m.ending = now, true
	m.judgeHosts()
	m.judgePorts()
	m.judgeCulprits()
	m.judgeUnlocated()
}

// timeOf returns when a recent poll was sent.
func (m *Monitor) timeOf(p poll) time.Time {
	if p > m.poll {
		return m.now
	}
	return m.times[max(p, m.poll-history+1)%history]
}

// Receive takes a message from a host that has joined. After an error, the caller must drop the host's connection.
func (m *Monitor) Receive(host int, message protocol.Message) error {
	switch message := message.(type) {
	case *protocol.PollReport:
		return m.takeReport(m.hosts[host], message)
	case *protocol.TraceReport:
		return m.takeTraces(m.hosts[host], message)
	default:
		return errors.New("it sent a message out of turn")
	}
}

func (m *Monitor) takeReport(h *host, r *protocol.PollReport) error {
	if r.Number > m.poll || r.Number < h.answered {
		return errors.New("its report is not about the probes that it was given")
	}
	if r.Late >= starvedFrom || m.silent(h) {
		h.heldUp = m.poll
	}
	h.answered, h.late = r.Number, max(h.late, r.Late)
	for _, state := range r.States {
		if int(state.Port) >= len(h.ports) {
			return errors.New("its report names no port of its own")
		}
		m.takeState(h, state)
	}
	for _, index := range r.Blind {
		if p := h.portAt(index); p != nil {
			p.blindThrough = m.poll
		}
	}
	for _, g := range r.Growths {
		if p := h.portAt(g.Port); p != nil {
			p.takeGrowth(g.Counters)
		}
	}
	m.takeTallies(h, r)
	return nil
}

func (m *Monitor) note(scope, summary string) {
	m.Tell(&record.Coverage{Scope: scope, Summary: summary})
}
