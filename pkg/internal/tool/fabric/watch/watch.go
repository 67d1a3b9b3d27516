// Package watch is the leader of ib_fabric watch. It keeps the agents connected, and passes their messages and the
// time to package monitor, which makes the decisions. It shows the events, and serves the metrics.
package watch

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/perftest-go/perftest-go/pkg/internal/exit"
	"github.com/perftest-go/perftest-go/pkg/internal/output/record"
	"github.com/perftest-go/perftest-go/pkg/internal/panics"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/leader"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/topology/dump"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/watch/monitor"
)

// Options say what to watch.
type Options struct {
	Hosts   int
	Address func(host int) leader.Address // that of a rank may change
	Hello   protocol.Hello
	Caller  protocol.Caller

	Topology  *dump.Files
	CrossRail bool
	Length    time.Duration // 0 for no end
	Metrics   net.Listener  // may be nil
}

type watch struct {
	Options
	log     *Log
	metrics *metrics
	fail    context.CancelCauseFunc

	lock    sync.Mutex
	monitor *monitor.Monitor
	links   []*link // of each host; nil while it is not connected
	names   rankNames
	faults  int

	unwritten error // why an event is not in the log
}

var errOver = errors.New("the time is over")

// Run watches until ctx ends or the Length is over, and returns the exit status.
func Run(ctx context.Context, o Options, log *Log) (status int, err error) {
	began := time.Now()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	if o.Length > 0 {
		defer time.AfterFunc(o.Length, func() { fail(errOver) }).Stop()
	}
	w := &watch{Options: o, log: log, fail: fail, links: make([]*link, o.Hosts)}
	w.metrics = newMetrics(w.snapshot)
	names := make([]string, o.Hosts)
	for host := range names {
		names[host] = o.Address(host).Name
	}
	w.monitor = monitor.New(monitor.Options{
		Run: o.Hello.Run, Hosts: names, Topology: o.Topology, CrossRail: o.CrossRail, Send: w.send, Tell: w.tell,
	})

	var running sync.WaitGroup
	start := func(work func() error) {
		running.Add(1)
		go func() {
			defer running.Done()
			if err := panics.Catch(work); err != nil {
				fail(err)
			}
		}()
	}
	for host := range o.Hosts {
		start(func() error { w.keepConnected(ctx, host); return nil })
	}
	if o.Metrics != nil {
		start(func() error { return w.metrics.serve(ctx, o.Metrics) })
	}
	start(func() error { return w.tick(ctx) })
	running.Wait()
	// After a panic, the monitor may be in no state to end. The first cause is the one to report.
	ending := panics.Catch(func() error { w.monitor.End(time.Now()); return w.unwritten })
	if err := context.Cause(ctx); !errors.Is(err, errOver) {
		return 0, err
	}
	if ending != nil {
		return 0, ending
	}
	return w.conclude(time.Since(began))
}

// tick sleeps between two ticks, so that they do not bunch up after this process has been held up.
func (w *watch) tick(ctx context.Context) (err error) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-timer.C:
		}
		w.locked(func() { err = w.monitor.Tick(time.Now()) })
		timer.Reset(monitor.TickPeriod)
	}
	return err
}

func (w *watch) locked(do func()) {
	w.lock.Lock()
	defer w.lock.Unlock()
	do()
}

func (w *watch) snapshot() (s *monitor.Snapshot) {
	w.locked(func() { s = w.monitor.Snapshot() })
	return s
}

func (w *watch) tell(r record.Record) {
	if _, isFault := r.(*record.Culprit); isFault {
		w.faults++
	}
	w.metrics.count(r)
	if err := w.log.Add(r); err != nil {
		w.unwritten = err
		w.fail(err)
	}
}

// conclude ends a watch that had a length.
func (w *watch) conclude(took time.Duration) (status int, err error) {
	v := w.monitor.Verdict(w.faults)
	v.Seconds = took.Seconds()
	switch {
	case v.Inconclusive:
		status = exit.Inconclusive
	case !v.Passed:
		status = exit.Fault
	}
	return status, w.log.Add(v)
}
