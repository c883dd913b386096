package storetest

import (
	"bytes"
	"net/http"
	"slices"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// Inbox is where [NewEvent] puts its events.
const Inbox = "shop"

// start is when the events of the tests arrive. It has nanoseconds, which a
// store must keep, and no monotonic reading, which it cannot.
var start = time.Unix(1_700_000_000, 123_456_789)

// NewEvent returns a pending event as intake would build it, after the edits.
// With an empty eventID it has no key.
func NewEvent(eventID string, edits ...func(*event.Event)) *event.Event {
	e := &event.Event{
		Inbox: Inbox, Provider: "stripe", State: event.Pending, ReceivedAt: start, HasRequest: true,
		Facts: event.Facts{Key: event.Key{EventID: eventID}, Type: "invoice.paid"},
		Request: &event.Request{
			Method: http.MethodPost, URI: "/hook?a=1", Host: "example.com", ClientIP: "192.0.2.1",
			Header: http.Header{"Content-Type": {"application/json"}, "Via": {"first", "second"}},
			Body:   []byte("body of " + eventID),
		},
	}
	for _, edit := range edits {
		edit(e)
	}
	e.ID = event.NewID(e.Inbox, e.Key)
	if e.Request != nil {
		e.BodySize = len(e.Request.Body)
	}
	return e
}

// Answered returns the outcome of an event's next attempt, which leaves it in a state.
func Answered(e *event.Event, state event.State, at time.Time) event.Outcome {
	attempt := &event.Attempt{Number: e.AttemptCount + 1, At: at, Duration: time.Millisecond, Status: http.StatusOK, Answer: "ok\x00\xff"}
	outcome := event.Outcome{Seq: e.Seq, Turn: e.Turn, At: at, Attempt: attempt, State: state}
	if state != event.Delivered {
		attempt.Status, attempt.Error = http.StatusInternalServerError, "the app answered 500"
		outcome.Standing = event.Standing{Due: at.Add(time.Minute), Failures: e.Failures + 1, FailingFor: e.FailingFor + time.Second}
	}
	return outcome
}

func inInbox(name string) func(*event.Event) {
	return func(e *event.Event) { e.Inbox = name }
}

func inState(state event.State, at time.Time) func(*event.Event) {
	return func(e *event.Event) {
		e.State, e.ReceivedAt = state, at
		if state.Finished() || state == event.Dead {
			e.FinishedAt = at
		}
	}
}

func withBody(body []byte) func(*event.Event) {
	return func(e *event.Event) { e.Request.Body = body }
}

func withNonce(token, body string) func(*event.Event) {
	return func(e *event.Event) { e.Nonces = []event.Nonce{event.NewNonce(token, []byte(body))} }
}

func withVersion(object, eventType string, version int64) func(*event.Event) {
	return func(e *event.Event) { e.Object, e.Type, e.Version = object, eventType, version }
}

func clone(e *event.Event) *event.Event {
	copied := *e
	copied.Attempts, copied.Nonces = slices.Clone(e.Attempts), slices.Clone(e.Nonces)
	if e.Request != nil {
		request := *e.Request
		request.Header, request.Body = request.Header.Clone(), bytes.Clone(request.Body)
		copied.Request = &request
	}
	return &copied
}

func seqsOf(events []*event.Event) []uint64 {
	seqs := make([]uint64, len(events))
	for i, e := range events {
		seqs[i] = e.Seq
	}
	return seqs
}
