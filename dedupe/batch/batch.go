// Package batch groups writes, so that many share the cost of one commit.
package batch

import (
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// maxBytes and maxWrites bound a commit's memory and how long it keeps the
	// next one waiting. A larger write goes alone.
	maxBytes  = 4 << 20
	maxWrites = 2048
	// patience is how long a write that nobody awaits looks for company. A commit
	// of its own would delay the next sender's by as long as it takes.
	patience  = 4 * time.Millisecond
	maxYields = 8
)

// Writer passes writes to one goroutine, which commits whatever is waiting.
// There is no timer in the way of an urgent write: groups form because a commit
// takes time.
type Writer[W any] struct {
	commit func([]W)
	wake   chan struct{}
	done   chan struct{}

	mu      sync.Mutex
	waiting []queued[W]
	urgent  bool
	closed  bool
	timer   *time.Timer
}

type queued[W any] struct {
	write W
	size  int
}

// NewWriter starts a writer. Commit gets the writes in the order they came,
// tells each its result, and does not keep the slice.
func NewWriter[W any](commit func([]W)) *Writer[W] {
	w := &Writer[W]{commit: commit, wake: make(chan struct{}, 1), done: make(chan struct{})}
	w.timer = time.AfterFunc(patience, w.hurry)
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
	w.waiting = append(w.waiting, queued[W]{write, size})
	if urgent {
		w.markUrgent()
	} else if len(w.waiting) == 1 {
		w.timer.Reset(patience)
	}
	return true
}

// Close commits the writes that are waiting, and stops.
func (w *Writer[W]) Close() {
	w.mu.Lock()
	w.closed = true
	w.markUrgent()
	w.mu.Unlock()
	<-w.done
}

func (w *Writer[W]) hurry() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) > 0 {
		w.markUrgent()
	}
}

func (w *Writer[W]) markUrgent() {
	w.urgent = true
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer[W]) run() {
	defer close(w.done)
	var group []W
	for range w.wake {
		var closed bool
		for group, closed = w.take(group); len(group) > 0; group, closed = w.take(group) {
			w.commit(group)
			clear(group)
			w.gather()
		}
		if closed {
			return
		}
	}
}

// gather lets goroutines that are ready to run add their writes first. On an
// idle machine that takes no time; on a busy one it makes fewer, larger commits,
// which is what frees the processor.
func (w *Writer[W]) gather() {
	for before, n := -1, 0; n < maxYields; n++ {
		w.mu.Lock()
		waiting := len(w.waiting)
		w.mu.Unlock()
		if waiting == before {
			return
		}
		before = waiting
		runtime.Gosched()
	}
}

// take returns the next group, which is empty if nothing is urgent.
func (w *Writer[W]) take(reuse []W) (group []W, closed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	group = reuse[:0]
	if !w.urgent {
		return group, w.closed
	}
	size := 0
	for _, next := range w.waiting {
		size += next.size
		if len(group) > 0 && (size > maxBytes || len(group) == maxWrites) {
			break
		}
		group = append(group, next.write)
	}
	w.waiting = slices.Delete(w.waiting, 0, len(group))
	w.urgent = len(w.waiting) > 0
	w.timer.Stop()
	return group, w.closed
}
