package verifiers

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"iter"
	"strings"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// Batch returns the facts of a request that holds many events, and stays one
// event. A batch of one has that one's facts. A longer one is a copy only of a
// batch with the same keys, is found by its first id, and keeps the facts that
// all its events share. If an event has no key, the body's hash is the key.
func Batch(body []byte, items iter.Seq[JSON], identify func(JSON) event.Facts) event.Facts {
	b := newBatch()
	for item := range items {
		b.add(identify(item))
	}
	return b.facts(body)
}

// batch gathers what [Batch] returns, in the same space for any number of events.
type batch struct {
	shared  event.Facts
	keys    hash.Hash
	count   int
	unkeyed bool
}

func newBatch() *batch { return &batch{keys: sha256.New()} }

func (b *batch) add(facts event.Facts) {
	digest := event.Digest(facts.Key.EventID, facts.Key.Variant)
	b.keys.Write(digest[:])
	b.unkeyed = b.unkeyed || facts.Key.IsZero()
	if b.count++; b.count == 1 {
		b.shared = facts
		return
	}
	b.shared = event.Facts{
		Key: b.shared.Key, OccurredAt: b.shared.OccurredAt,
		Type:   ifSame(b.shared.Type, facts.Type),
		Entity: ifSame(b.shared.Entity, facts.Entity),
		Tenant: ifSame(b.shared.Tenant, facts.Tenant),
	}
}

func (b *batch) facts(body []byte) event.Facts {
	facts := b.shared
	if b.count == 0 || b.unkeyed {
		facts.Key = BodyKey(facts.Key.EventID, body)
	} else if b.count > 1 {
		facts.Key.Variant = hex.EncodeToString(b.keys.Sum(nil)[:16])
	}
	return facts
}

func ifSame(a, b string) string {
	if a != b {
		return ""
	}
	return a
}

// Scoped makes an id unique by putting its tenant or kind before it, as in
// "shop/orders/7". Empty scopes are left out. With no id it returns nothing.
func Scoped(scopesThenID ...string) string {
	if scopesThenID[len(scopesThenID)-1] == "" {
		return ""
	}
	return Join("/", scopesThenID...)
}

// Join joins the parts that are not empty.
func Join(separator string, parts ...string) string {
	kept := make([]string, 0, 8)
	for _, part := range parts {
		if part != "" {
			kept = append(kept, part)
		}
	}
	return strings.Join(kept, separator)
}

// VersionAt turns the time of a change into an [event.Facts.Version].
func VersionAt(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

// Paths identifies an event whose facts all lie in its signed JSON body. Each
// field lists paths, of which the first that has a value is used.
type Paths struct {
	ID, Type, Entity, Tenant, Time []string
	// Object is set if the event is a snapshot; its version is then Time.
	Object []string
	// Reply replaces the inbox's acknowledgement.
	Reply *Reply
}

// Identify is an [IdentifyFunc].
func (p Paths) Identify(r *Request) (Verdict, error) {
	facts := p.Facts(ParseJSON(r.Body))
	facts.Key = SignedKey(facts.Key.EventID, r.Body)
	return Verdict{Facts: facts, Reply: p.Reply}, nil
}

// Facts reads one event, which has no key if it has no id. It suits [Batch].
func (p Paths) Facts(j JSON) event.Facts {
	facts := event.Facts{
		Key:  event.Key{EventID: j.Text(p.ID...)},
		Type: j.Text(p.Type...), Entity: j.Text(p.Entity...), Tenant: j.Text(p.Tenant...),
		OccurredAt: j.Time(p.Time...), Object: j.Text(p.Object...),
	}
	if facts.Object != "" {
		facts.Version = VersionAt(facts.OccurredAt)
	}
	return facts
}
