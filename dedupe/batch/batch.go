// Package batch groups writes, so that many share the cost of one commit.
package batch

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxBytes and maxWrites bound a commit's memory and how long it keeps the
	// next one waiting. A larger write goes alone.
	maxBytes  = 4 << 20
	maxWrites = 2048
	// patience is how long a write that nobody awaits looks for company. A commit
	// of its own would delay the next sender's by as long as it takes.
	patience = 4 * time.Millisecond
	// crowd is the number of senders at once from which it pays to wait for them.
	crowd = 8
)

// Writer passes writes to one goroutine, which commits whatever is waiting.
type Writer[W any] struct {
	// Gathers is for where the fixed cost of commits limits throughput, since a crowd
	// of senders would keep the writer making small ones. After serving a crowd, it then
	// waits until nearly as many are there again, for at most three times what the
	// commit took. Otherwise a sender waits only for the commit under way.
	Gathers atomic.Bool

	commit func([]W)
	wake   chan struct{}
	done   chan struct{}

	mu      sync.Mutex
	waiting []queued[W]
	// urgent counts the urgent writes that wait, and bytes is the size of all.
	urgent, bytes int
	// quorum is how many urgent writes start a commit, unless those that wait are overdue.
	quorum  int
	overdue bool
	timer   *time.Timer
	closed  bool
}

type queued[W any] struct {
	write  W
	size   int
	urgent bool
}

// NewWriter starts a writer. Commit gets the writes in the order they came,
// tells each its result, and does not keep the slice.
func NewWriter[W any](commit func([]W)) *Writer[W] {
	w := &Writer[W]{commit: commit, wake: make(chan struct{}, 1), done: make(chan struct{}), quorum: 1}
	w.timer = time.AfterFunc(patience, w.expire)
	go w.run()
	return w
}

// Submit queues a write of about size bytes without blocking. It reports false
// if the writer is closed.
func (w *Writer[W]) Submit(write W, size int, urgent bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return false
	}
	w.waiting, w.bytes = append(w.waiting, queued[W]{write, size, urgent}), w.bytes+size
	if urgent {
		w.urgent++
	}
	if w.due() {
		w.signal()
	} else if len(w.waiting) == 1 && w.quorum == 1 {
		w.timer.Reset(patience)
	}
	return true
}

// Close commits the writes that are waiting, and stops.
func (w *Writer[W]) Close() {
	w.mu.Lock()
	w.closed = true
	w.signal()
	w.mu.Unlock()
	<-w.done
}

func (w *Writer[W]) due() bool {
	return len(w.waiting) > 0 && (w.urgent >= w.quorum || w.overdue || w.bytes >= maxBytes || w.closed)
}

func (w *Writer[W]) expire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.quorum, w.overdue = 1, len(w.waiting) > 0; w.overdue {
		w.signal()
	}
}

func (w *Writer[W]) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer[W]) run() {
	defer close(w.done)
	var group []W
	for {
		var served int
		var closed bool
		group, served, closed = w.take(group[:0])
		switch {
		case len(group) > 0:
			began := time.Now()
			w.commit(group)
			clear(group)
			w.expect(served, time.Since(began))
		case closed:
			return
		default:
			<-w.wake
		}
	}
}

// take appends the next group, if one is due, and counts its urgent writes.
func (w *Writer[W]) take(group []W) (_ []W, urgent int, closed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.due() {
		return group, 0, w.closed
	}
	size := 0
	for _, next := range w.waiting {
		if len(group) > 0 && (size+next.size > maxBytes || len(group) == maxWrites) {
			break
		}
		if group, size = append(group, next.write), size+next.size; next.urgent {
			urgent++
		}
	}
	w.waiting, w.urgent, w.bytes = slices.Delete(w.waiting, 0, len(group)), w.urgent-urgent, w.bytes-size
	w.timer.Stop()
	// What did not fit is as due as what did.
	w.quorum, w.overdue = 1, len(w.waiting) > 0
	return group, urgent, w.closed
}

// expect sets the next quorum, after a commit that served some senders.
func (w *Writer[W]) expect(served int, took time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if senders := served + w.urgent; w.Gathers.Load() && senders >= crowd && !w.overdue {
		w.quorum = senders * 7 / 8
		w.timer.Reset(min(3*took, patience))
	}
}
