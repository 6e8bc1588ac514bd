package device

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// ledger is a backend that computes nothing, and keeps account of what it is asked to do.
type ledger struct {
	capacity  int64
	spaceLeft int // what Alloc can really give, which on a shared GPU is less than the capacity
	live      map[*ledgerBlock]bool
	allocs    int
	streams   int
	compiled  []Op
}

type ledgerBlock struct {
	size   int
	queued map[*ledgerStream]bool // the streams with unfinished work on it
}

type ledgerStream struct {
	*ledger
	busy    []*ledgerBlock
	runs    int
	failure error
}

func newLedger(t *testing.T, capacity int64) (*ledger, *Device, *Queue) {
	l := &ledger{capacity: capacity, spaceLeft: int(capacity), live: map[*ledgerBlock]bool{}}
	dev := New(l)
	t.Cleanup(func() {
		require.NoError(t, dev.Close())
		require.Empty(t, l.live, "blocks left after Close")
		require.Zero(t, l.streams, "streams left after Close")
	})
	q, err := dev.NewQueue()
	require.NoError(t, err)
	return l, dev, q
}

func (l *ledger) Info() Info   { return Info{Name: "ledger", Memory: l.capacity} }
func (l *ledger) Close() error { return nil }

func (l *ledger) Alloc(bytes int) (Memory, error) {
	if bytes > l.spaceLeft {
		return nil, ErrOutOfMemory
	}
	b := &ledgerBlock{size: bytes, queued: map[*ledgerStream]bool{}}
	l.live[b], l.spaceLeft, l.allocs = true, l.spaceLeft-bytes, l.allocs+1
	return b, nil
}

func (l *ledger) Free(m Memory) error {
	b := m.(*ledgerBlock)
	if !l.live[b] || len(b.queued) > 0 {
		return fmt.Errorf("freed a block that is dead or busy")
	}
	delete(l.live, b)
	l.spaceLeft += b.size
	return nil
}

func (l *ledger) NewStream() (Stream, error) {
	l.streams++
	return &ledgerStream{ledger: l}, nil
}

func (s *ledgerStream) Write(View, []byte) error { return nil }
func (s *ledgerStream) Read([]byte, View) error  { return s.Sync() }
func (s *ledgerStream) Close() error             { s.streams--; return nil }

// Run fails if another stream may still be using the output.
func (s *ledgerStream) Run(op Op) error {
	s.runs++
	_, writes := op.Operands()
	b := writes[0].Memory().(*ledgerBlock)
	b.queued[s], s.busy = true, append(s.busy, b)
	if len(b.queued) > 1 {
		return fmt.Errorf("two streams are using one block")
	}
	return nil
}

func (s *ledgerStream) Sync() error {
	for _, b := range s.busy {
		delete(b.queued, s)
	}
	err := s.failure
	s.busy, s.failure = nil, nil
	return err
}

func (s *ledgerStream) Compile(ops []Op) (Executable, error) {
	s.compiled = ops
	return ledgerProgram{s, ops}, nil
}

type ledgerProgram struct {
	stream *ledgerStream
	ops    []Op
}

func (p ledgerProgram) Close() error { return nil }

func (p ledgerProgram) Run(times int) error {
	for i := range times * len(p.ops) {
		if err := p.stream.Run(p.ops[i%len(p.ops)]); err != nil {
			return err
		}
	}
	return nil
}

func matrix(q *Queue, rows, cols int) View { return q.Alloc(Float32, rows*cols).dense(1, rows, cols) }

func runs(q *Queue) int { return q.stream.(*ledgerStream).runs }
