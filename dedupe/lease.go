package dedupe

import (
	"context"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// Lease is the sole right to deliver one inbox's events. Once it is lost, Next,
// Load and Settle fail with [ErrLeaseLost] and change nothing.
type Lease interface {
	// Next waits for news of the queue. The first calls return the backlog, at
	// least once even if it is empty. After that comes a ticket for each event
	// that is added or imported as pending, or whose turn is changed by anything
	// but Settle while it is pending or as it becomes or stops being so. A
	// ticket may come twice. One goroutine calls Next; an error is final, and
	// after [ErrHandOver] the other methods still work.
	Next(ctx context.Context) (News, error)

	// Load returns a pending event with its request, for the caller to keep, and
	// the newest delivered version of each type for its object. If the event is
	// not pending at that turn, the error is [ErrNotFound].
	Load(ctx context.Context, seq uint64, turn uint32) (*event.Event, []event.Version, error)

	// Settle applies [event.Event.Settle], and records the version of an event
	// that was delivered. It does not block: done is called once, from another
	// goroutine, when the outcome is durable or has failed, and must not block
	// either. Unless an outcome is urgent, it may wait a few milliseconds to
	// share a commit. Settling an event that is gone succeeds.
	Settle(outcome event.Outcome, urgent bool, done func(error))

	// SetAppDown says whether this node has lost its app, so that a store with
	// other nodes can let one of them try. It does not block.
	SetAppDown(down bool)

	// Release gives up the inbox. Call it once every outcome is done.
	Release()
}

// News is what has happened to a queue since the last call to [Lease.Next].
type News struct {
	Tickets []event.Ticket
	// Partial is set while more of the backlog is to come, which may hold
	// earlier events.
	Partial bool
	// Paused is the inbox's present setting.
	Paused bool
}
