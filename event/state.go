package event

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// State is where an event stands. Stores keep the numbers: never renumber.
//
//	pending ──2xx──────────────────────▶ delivered ─┐
//	   ▲  ├───filtered, stale, discard─▶ skipped ───┤
//	   │  └───give_up_after────────────▶ dead ──────┤
//	   └────────replay; if dead, also a resend──────┘
//
// Quarantined requests and claims are kept in the same store but are not yet
// events: they are never delivered, and leave only by being removed.
type State uint8

// The states.
const (
	// Pending events are retried until the app answers 2xx.
	Pending State = iota + 1
	// Delivered events got a 2xx from the app.
	Delivered
	// Dead events failed for longer than give_up_after, and wait for a person.
	Dead
	// Skipped events were filtered out, superseded or discarded.
	Skipped
	// Quarantined requests failed their signature check.
	Quarantined
	// Claim is a payment that a browser or the app has named, and that the
	// provider has yet to confirm.
	Claim
)

// States lists every state.
var States = []State{Pending, Delivered, Dead, Skipped, Quarantined, Claim}

var stateNames = []string{"pending", "delivered", "dead", "skipped", "quarantined", "claim"}

// ParseState reads a state's name, in any letter case.
func ParseState(name string) (State, error) {
	i := slices.Index(stateNames, strings.ToLower(name))
	if i < 0 {
		return 0, fmt.Errorf("unknown state %q: use one of %s", name, strings.Join(stateNames, ", "))
	}
	return States[i], nil
}

func (s State) String() string {
	if s < Pending || s > Claim {
		return fmt.Sprintf("state(%d)", uint8(s))
	}
	return stateNames[s-Pending]
}

// Finished reports whether an event in this state may expire.
func (s State) Finished() bool { return s == Delivered || s == Skipped }

// Outcome is the forwarder's decision about a pending event.
type Outcome struct {
	Seq uint64
	// Turn is the event's turn when it was loaded.
	Turn uint32
	At   time.Time
	// Attempt is nil if the event was skipped without one.
	Attempt *Attempt
	State   State
	Reason  string
	Stale   bool
	Standing
}

// keptAttempts is the first attempt and the nine latest.
const keptAttempts = 10

// Settle applies an outcome. Applying one twice changes nothing more, so it can
// be tried again after a commit whose fate is unknown.
func (e *Event) Settle(o Outcome) {
	attempted := o.Attempt != nil && o.Attempt.Number > e.AttemptCount
	if attempted {
		e.recordAttempt(*o.Attempt)
		e.Stale = o.Stale
	}
	// An operator who asks for an attempt while one is in flight starts a new
	// turn, but has no wish to repeat a success.
	if e.State != Pending || (o.Turn != e.Turn && (!attempted || o.State != Delivered)) {
		return
	}
	e.Turn++
	e.State, e.Reason, e.Standing = o.State, o.Reason, o.Standing
	if o.State != Pending {
		e.FinishedAt, e.Due = o.At, time.Time{}
	}
}

func (e *Event) recordAttempt(attempt Attempt) {
	if !e.HasRequest {
		attempt.Answer = ""
	}
	if len(e.Attempts) >= keptAttempts {
		e.Attempts = slices.Delete(e.Attempts, 1, 2)
	}
	e.Attempts = append(e.Attempts, attempt)
	e.AttemptCount = attempt.Number
}

// AddCopy records a duplicate, and reports whether it revived a dead event:
// someone has pressed the provider's resend button.
func (e *Event) AddCopy(duplicate *Event) (revived bool) {
	e.Duplicates++
	e.LastDuplicateAt = duplicate.ReceivedAt
	for _, nonce := range duplicate.Nonces {
		if !slices.Contains(e.Nonces, nonce) {
			e.Nonces = append(e.Nonces, nonce)
		}
	}
	if e.State != Dead {
		return false
	}
	e.requeue(duplicate.ReceivedAt)
	return true
}

// Replay queues an event again, and reports whether it could. A pending event
// only stops waiting out its backoff, which does not count as a replay.
func (e *Event) Replay(now time.Time) bool {
	switch {
	case !e.HasRequest || e.State == Quarantined || e.State == Claim:
		return false
	case e.State == Pending:
		e.Turn++
		e.Due = time.Time{}
	default:
		e.Replays++
		e.requeue(now)
	}
	return true
}

func (e *Event) requeue(now time.Time) {
	e.Turn++
	e.State, e.Reason, e.Standing = Pending, "", Standing{}
	e.QueuedAt, e.FinishedAt = now, time.Time{}
}

// ReasonDiscarded is the reason of an event that a person gave up on.
const ReasonDiscarded = "discarded"

// Discard gives up on an event and drops its request. The key stays, so the
// provider's next retry is still a duplicate. It reports whether anything changed.
func (e *Event) Discard(now time.Time) bool {
	if !e.HasRequest {
		return false
	}
	if !e.State.Finished() {
		e.Turn++
		e.State, e.Reason, e.FinishedAt, e.Due = Skipped, ReasonDiscarded, now, time.Time{}
	}
	e.DropRequest()
	return true
}

// DropRequest forgets the request, and the app's answers, which may quote it.
func (e *Event) DropRequest() {
	e.HasRequest, e.Request = false, nil
	for i := range e.Attempts {
		e.Attempts[i].Answer = ""
	}
}
