package cpu

import (
	"sync"
	"sync/atomic"
	"time"
)

// spinTime is how long a thread polls before it sleeps. Waking one takes tens of microseconds,
// which is longer than many operations.
const spinTime = 100 * time.Microsecond

// loop is work on the items from 0 to n, in chunks of grain items.
type loop struct {
	n, grain int
	body     func(thread, lo, hi int)
}

func (l *loop) chunk(thread, i int) { l.body(thread, i*l.grain, min((i+1)*l.grain, l.n)) }

// team is the threads of a device. It helps one caller at a time, who counts as thread 0; other callers work alone meanwhile.
//
// Each thread is dealt a run of chunks, the same for every loop of one length, so that data stays in its core's cache.
// A thread that runs out takes chunks from the ends of the other runs, so nobody waits for a thread that is asleep.
type team struct {
	members []member
	started sync.Once
	stopped atomic.Bool
	exited  sync.WaitGroup

	_          [cacheLine]byte
	busy       atomic.Bool
	loop       *loop        // a thread reads it only while it holds a chunk
	unfinished atomic.Int64 // chunks
	_          [cacheLine]byte
}

type member struct {
	run    atomic.Uint64 // the unclaimed chunks: the first in the low half, the end in the high half
	asleep atomic.Bool
	alarm  chan struct{}
	_      [2*cacheLine - 24]byte
}

func newTeam(threads int) *team {
	t := &team{members: make([]member, threads)}
	for i := range t.members {
		t.members[i].alarm = make(chan struct{}, 1)
	}
	return t
}

func (t *team) size() int { return len(t.members) }

// start launches the threads, if that has not been done.
func (t *team) start() {
	t.started.Do(func() {
		for thread := 1; thread < t.size(); thread++ {
			t.exited.Go(func() { t.serve(thread) })
		}
	})
}

func (t *team) stop() {
	t.stopped.Store(true)
	for i := range t.members {
		t.members[i].wake()
	}
	t.exited.Wait()
}

func (t *team) serve(thread int) {
	m := &t.members[thread]
	for !t.stopped.Load() {
		m.await(func() bool { return hasChunks(m.run.Load()) || t.stopped.Load() })
		if t.work(thread) {
			t.members[0].wake()
		}
	}
}

// run returns when the whole loop is done.
func (t *team) run(l *loop) {
	chunks := ceilDiv(l.n, l.grain)
	for first := range chunks {
		if chunks-first > 1 && t.size() > 1 && t.busy.CompareAndSwap(false, true) {
			t.share(l, first, chunks-first)
			t.busy.Store(false)
			return
		}
		l.chunk(0, first)
	}
}

func (t *team) share(l *loop, first, chunks int) {
	t.loop = l
	t.unfinished.Store(int64(chunks))
	threads := min(t.size(), chunks)
	for i := threads - 1; i >= 0; i-- {
		t.members[i].run.Store(uint64(first+chunks*i/threads) | uint64(first+chunks*(i+1)/threads)<<32)
		t.members[i].wake()
	}
	if !t.work(0) {
		t.members[0].await(func() bool { return t.unfinished.Load() == 0 })
	}
}

// work does chunks until none is unclaimed, and reports whether it finished the loop.
func (t *team) work(thread int) bool {
	var done int64
	for i := range t.members {
		m := &t.members[(thread+i)%t.size()]
		for chunk, ok := m.claim(i == 0); ok; chunk, ok = m.claim(i == 0) {
			t.loop.chunk(thread, chunk)
			done++
		}
	}
	return done > 0 && t.unfinished.Add(-done) == 0
}

func hasChunks(run uint64) bool { return uint32(run) < uint32(run>>32) }

// claim takes the first chunk of the member's run for its owner, or the last for another thread.
func (m *member) claim(own bool) (chunk int, ok bool) {
	for run := m.run.Load(); hasChunks(run); run = m.run.Load() {
		if own && m.run.CompareAndSwap(run, run+1) {
			return int(uint32(run)), true
		}
		if !own && m.run.CompareAndSwap(run, run-1<<32) {
			return int(run>>32) - 1, true
		}
	}
	return 0, false
}

// await returns once ready does. Whoever makes it true must then call wake.
func (m *member) await(ready func() bool) {
	var deadline time.Time
	for polls := 1; !ready(); polls++ {
		switch {
		case polls%1024 != 0:
		case deadline.IsZero():
			deadline = time.Now().Add(spinTime)
		case time.Until(deadline) < 0:
			m.asleep.Store(true)
			if !ready() || !m.asleep.CompareAndSwap(true, false) {
				<-m.alarm
			}
			deadline = time.Time{}
		}
	}
}

func (m *member) wake() {
	if m.asleep.Load() && m.asleep.CompareAndSwap(true, false) {
		m.alarm <- struct{}{}
	}
}
