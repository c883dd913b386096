package forward

import (
	"math"
	"time"
)

// starvation is how long first attempts may keep a due retry waiting.
const starvation = time.Minute

// queue decides which pending event goes next. It has no clock, lock or I/O.
//
// An item waits in one of the heaps. If its entity is busy or held when it comes
// out, it is parked with that entity, which puts its earliest ones back when it
// is freed. So an entity costs nothing until one of its events is in the way.
//
// Nothing is ever looked up or removed by event. A changed event gets a new
// item, and the old one proves void when it is loaded.
type queue struct {
	order Order

	firsts  lanes
	delayed heap[timed]
	// retries can still be brought forward; hurried ones cannot.
	retries, hurried heap[timed]
	probed           heap[probed]

	entities map[entityKey]*entity
}

type entityKey uint64

type entity struct {
	// busy lasts from the start of an attempt until its outcome is committed.
	busy bool
	// holds are waiting items that no later one may pass.
	holds   heap[item]
	firsts  heap[item]
	retries heap[parkedRetry]
}

// claim is an item that has been taken, with its entity.
type claim struct {
	item
	key entityKey
	// again is set if the event has been tried before, and so may well hang.
	again bool
}

func newQueue(order Order) *queue {
	return &queue{order: order, firsts: lanes{byTenant: map[uint16]heap[item]{}}, entities: map[entityKey]*entity{}}
}

// keyOf makes an event without an entity its own, so that two items for it are
// never in flight together either.
func (q *queue) keyOf(it item) entityKey {
	if it.entity == 0 || q.order == Unordered {
		return entityKey(it.seq)
	}
	return entityKey(it.entity)
}

func (q *queue) entityOf(key entityKey) *entity {
	if q.entities[key] == nil {
		q.entities[key] = new(entity)
	}
	return q.entities[key]
}

func (q *queue) hold(it item) {
	if it.entity != 0 && q.order != Unordered {
		q.entityOf(q.keyOf(it)).holds.push(it)
	}
}

// add queues an item that is due at or after now.
func (q *queue) add(it item, due, now instant) {
	switch {
	case it.failed:
		if q.order == Strict {
			q.hold(it)
		}
		q.pushRetry(timed{it, due})
	case due > now:
		// A straggler still goes before a later event whose delay ends sooner.
		q.hold(it)
		q.delayed.push(timed{it, due})
	default:
		q.firsts.push(it)
	}
}

func (q *queue) pushRetry(retry timed) {
	if retry.hurried {
		q.hurried.push(retry)
	} else {
		q.retries.push(retry)
	}
}

// addProbed sets aside an item that met an outage, without losing its place.
func (q *queue) addProbed(it item, attempts int) {
	q.hold(it)
	q.probed.push(probed{it, attempts})
}

// letPass puts the least-tried event that waits for a claim's entity ahead of the
// rest, for one attempt, and reports whether it did. While there are first
// attempts to make, those will do as well.
func (q *queue) letPass(c claim) bool {
	if !q.firsts.empty() {
		return false
	}
	e := q.entities[c.key]
	var least *item
	for i := range e.firsts {
		it := &e.firsts[i]
		if !it.hurried && it.seq != c.seq && (least == nil || it.turn < least.turn || (it.turn == least.turn && it.Before(*least))) {
			least = it
		}
	}
	if least == nil {
		return false
	}
	ahead := *least
	ahead.orderedAt, least.hurried = math.MinInt64, true
	e.firsts.push(ahead)
	return true
}

// endOutage puts the probed items back where they were.
func (q *queue) endOutage(now instant) {
	for _, p := range q.probed {
		q.add(p.item, now, now)
	}
	q.probed = nil
}

// bringForward makes every retry due that has not had that favour yet.
func (q *queue) bringForward(now instant) {
	for _, retry := range q.retries {
		retry.hurried = true
		q.hurried.push(timed{retry.item, min(retry.due, now)})
	}
	q.retries = nil
}

// take returns the item to attempt now, if there is one, and marks its entity
// busy. Without retrySlot it is a first attempt.
func (q *queue) take(now instant, retrySlot bool) (claim, bool) {
	for len(q.delayed) > 0 && q.delayed[0].due <= now {
		q.firsts.push(q.delayed.pop().item)
	}
	if retrySlot {
		if it, ok := q.takeRetry(now - starvation); ok {
			return q.claim(it, true), true
		}
	}
	if it, ok := q.firsts.pop(func(it item) bool { return q.admit(timed{it, now}) }); ok {
		return q.claim(it, false), true
	}
	if !retrySlot {
		return claim{}, false
	}
	if it, ok := q.takeRetry(now); ok {
		return q.claim(it, true), true
	}
	for len(q.probed) > 0 {
		if it := q.probed.pop().item; q.admit(timed{it, now}) {
			return q.claim(it, true), true
		}
	}
	return claim{}, false
}

func (q *queue) takeRetry(dueBy instant) (item, bool) {
	for next := q.nextRetries(); next != nil && (*next)[0].due <= dueBy; next = q.nextRetries() {
		if retry := next.pop(); q.admit(retry) {
			return retry.item, true
		}
	}
	return item{}, false
}

// nextRetries returns the heap with the earliest retry, or nil.
func (q *queue) nextRetries() *heap[timed] {
	switch {
	case len(q.hurried) > 0 && (len(q.retries) == 0 || q.hurried[0].Before(q.retries[0])):
		return &q.hurried
	case len(q.retries) > 0:
		return &q.retries
	}
	return nil
}

// admit reports whether the item's entity lets it go, and parks it if not.
func (q *queue) admit(t timed) bool {
	e := q.entities[q.keyOf(t.item)]
	switch {
	case e == nil, !e.busy && (len(e.holds) == 0 || e.holds[0].seq == t.seq || t.item.Before(e.holds[0])):
		return true
	case t.failed:
		e.retries.push(parkedRetry(t))
	default:
		e.firsts.push(t.item)
	}
	return false
}

func (q *queue) claim(it item, again bool) claim {
	key := q.keyOf(it)
	e := q.entityOf(key)
	e.busy = true
	for len(e.holds) > 0 && e.holds[0].seq == it.seq && e.holds[0].turn <= it.turn {
		e.holds.pop()
	}
	return claim{it, key, again}
}

// awaited reports whether another event may be waiting for the claim's entity.
func (q *queue) awaited(c claim) bool {
	e := q.entities[c.key]
	return len(e.firsts) > 0 || len(e.retries) > 0
}

// release frees a claim's entity. Add the item again first, if it is to return.
func (q *queue) release(c claim) {
	e := q.entities[c.key]
	e.busy = false
	if len(e.firsts) > 0 {
		q.firsts.push(e.firsts.pop())
	}
	if len(e.retries) > 0 {
		q.pushRetry(timed(e.retries.pop()))
	}
	if len(e.holds)+len(e.firsts)+len(e.retries) == 0 {
		delete(q.entities, c.key)
	}
}

// nextDue returns when take may next have an item, if nothing else happens.
func (q *queue) nextDue(retrySlot bool) instant {
	if !q.firsts.empty() || (retrySlot && len(q.probed) > 0) {
		return 0
	}
	due := never
	if len(q.delayed) > 0 {
		due = q.delayed[0].due
	}
	if next := q.nextRetries(); retrySlot && next != nil {
		due = min(due, (*next)[0].due)
	}
	return due
}

// rearrange queues every item anew under another policy, so that none waits
// longer than that policy would have made it.
func (q *queue) rearrange(p *Policy, now instant) {
	old := *q
	*q = *newQueue(p.Order)
	readd := func(it item, due instant) { q.add(it, min(due, now+p.longestWait(it)), now) }
	for key, e := range old.entities {
		if e.busy {
			q.entityOf(key).busy = true
		}
		for _, it := range e.firsts {
			readd(it, now)
		}
		for _, retry := range e.retries {
			readd(retry.item, retry.due)
		}
	}
	for _, lane := range old.firsts.byTenant {
		for _, it := range lane {
			readd(it, now)
		}
	}
	for _, waiting := range []heap[timed]{old.delayed, old.retries, old.hurried} {
		for _, t := range waiting {
			readd(t.item, t.due)
		}
	}
	for _, p := range old.probed {
		q.addProbed(p.item, p.attempts)
	}
}

// longestWait also bounds the harm of a stored time from a clock that was wrong.
func (p *Policy) longestWait(it item) time.Duration {
	if it.failed {
		return p.BackoffMax
	}
	return p.Delay
}
