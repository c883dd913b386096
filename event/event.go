// Package event holds the plain data that the other packages pass around: a
// stored event, its states and their transitions, and the filter that selects
// events. It does no I/O.
package event

import (
	"net/http"
	"time"
)

// Event is one stored webhook, with everything that has happened to it.
type Event struct {
	// Seq is the event's position in its store, which assigns it. It is never
	// zero or reused, and means nothing in another store.
	Seq uint64
	// ID is what the app sees as Webhook-Inbox-Id.
	ID       ID
	Inbox    string
	Provider string
	Facts

	State State
	// Reason says why the event is skipped, dead or quarantined.
	Reason string

	ReceivedAt time.Time
	// QueuedAt is when a replay or a resend last made the event pending again.
	QueuedAt time.Time
	// FinishedAt is when it became delivered, skipped or dead.
	FinishedAt time.Time

	// Turn counts changes to the event's schedule. A [Ticket] or [Outcome] from
	// an earlier turn is void, so a queue may hold outdated ones harmlessly.
	Turn uint32
	Standing

	// AttemptCount counts every attempt; Attempts holds the first and the latest.
	AttemptCount int
	Attempts     []Attempt
	Replays      int
	// Stale is set if the latest attempt went out behind a newer version.
	Stale bool

	Duplicates      int
	LastDuplicateAt time.Time
	// Nonces are those of the first copy and of every duplicate.
	Nonces []Nonce

	// BodySize is the length of the body as received, even once it is gone.
	BodySize int
	// HasRequest turns false once the request has expired or been discarded.
	HasRequest bool
	// Request is nil unless it was asked for.
	Request *Request
}

// Facts are what a provider's request says about its event. Any may be empty.
type Facts struct {
	Key  Key
	Type string
	// Entity is what the event is about. Events of one entity never overlap.
	Entity string
	// Tenant is the shop, account or installation. Tenants take turns.
	Tenant string
	// OccurredAt is the provider's own time, by which waiting events go.
	OccurredAt time.Time
	// Object names the thing that the event is a snapshot of, uniquely within
	// the inbox, and Version rises with each change to it. Without both, an
	// event is never stale.
	Object  string
	Version int64
	// Deleted is set if the event reports the end of its object.
	Deleted bool
	// SecretID tells apart the inbox's secrets, so that an attempt is signed
	// with the one that verified the event. It is never shown.
	SecretID uint32
}

// Standing is how an event has fared since it last became pending.
type Standing struct {
	// Due is the earliest time of the next attempt; zero means at once.
	Due time.Time
	// Failures counts the event's own failures, which outages are not.
	Failures int
	// FailingFor is the time since the first of them, less outages and pauses.
	FailingFor time.Duration
}

// Request is an HTTP request as the provider sent it, before any rewrite.
type Request struct {
	Method string
	// URI is the path and query.
	URI  string
	Host string
	// Header has no hop-by-hop headers and no secrets. X-Forwarded-For, -Proto
	// and -Host are set, and can be believed as far as Caddy's own can.
	Header   http.Header
	Body     []byte
	ClientIP string
	// Proof is kept on a quarantined request in place of a credential that was
	// removed from it, so that it can be checked again. It is never shown.
	Proof string
}

// Attempt is one try at delivery.
type Attempt struct {
	Number   int
	At       time.Time
	Duration time.Duration
	// Status is zero if the app did not answer.
	Status int
	// Error says what went wrong, and is empty on success.
	Error string
	// Answer is the first [MaxAnswer] bytes of the app's answer: any bytes at all.
	Answer string
	// Outage is set if the app was down, so the attempt counted against nobody.
	Outage bool
}

// MaxAnswer is how much of the app's answer an attempt keeps.
const MaxAnswer = 1024

// Nonce binds a signature that does not cover the body to the first body that
// came with it. Both halves are digests.
type Nonce struct {
	Token [16]byte
	Body  [16]byte
}

// PendingSince returns when the event last became pending.
func (e *Event) PendingSince() time.Time {
	if e.QueuedAt.IsZero() {
		return e.ReceivedAt
	}
	return e.QueuedAt
}

// OrderedAt returns the time by which the event takes its place in a queue.
func (e *Event) OrderedAt() time.Time {
	if e.OccurredAt.IsZero() {
		return e.ReceivedAt
	}
	return e.OccurredAt
}

// LastAttempt returns the latest attempt, or nil before the first.
func (e *Event) LastAttempt() *Attempt {
	if len(e.Attempts) == 0 {
		return nil
	}
	return &e.Attempts[len(e.Attempts)-1]
}
