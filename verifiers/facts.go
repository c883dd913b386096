package verifiers

import (
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// JSON is a view of a body, or of a value in it. Nothing is decoded or copied
// until it is asked for, and nesting costs no stack. Paths are gjson's. What is
// absent, or is not JSON, reads as empty.
type JSON struct{ value gjson.Result }

// ParseJSON returns a view of a body, which must not change while it is in use.
func ParseJSON(body []byte) JSON {
	value := gjson.Parse(unsafe.String(unsafe.SliceData(body), len(body)))
	if value.Type != gjson.JSON {
		return JSON{}
	}
	return JSON{value}
}

// At returns the value at a path.
func (j JSON) At(path string) JSON {
	if !j.isContainer() {
		return JSON{}
	}
	return JSON{j.value.Get(path)}
}

// Exists reports whether there is a value, other than null.
func (j JSON) Exists() bool { return j.value.Type != gjson.Null }

func (j JSON) isContainer() bool { return j.value.Type == gjson.JSON }

// Raw returns the value's own text. It aliases the body: never keep it.
func (j JSON) Raw() string { return j.value.Raw }

// String returns a copy of a string, number or boolean. A number keeps its digits.
func (j JSON) String() string { return strings.Clone(j.view()) }

func (j JSON) view() string {
	switch j.value.Type {
	case gjson.String:
		return j.value.Str
	case gjson.Number, gjson.True, gjson.False:
		return j.value.Raw
	default:
		return ""
	}
}

// Text returns the [JSON.String] of the first path that has one.
func (j JSON) Text(paths ...string) string {
	for _, path := range paths {
		if text := j.At(path).String(); text != "" {
			return text
		}
	}
	return ""
}

// Time returns the first of the paths that [ParseTime] can read.
func (j JSON) Time(paths ...string) time.Time {
	for _, path := range paths {
		if t := ParseTime(j.At(path).view()); !t.IsZero() {
			return t
		}
	}
	return time.Time{}
}

// Members yields an object's members in one pass, which is cheaper than many
// paths. A name aliases the body: clone it to keep it.
func (j JSON) Members() iter.Seq2[string, JSON] {
	return func(yield func(string, JSON) bool) {
		if j.value.IsObject() {
			j.value.ForEach(func(name, value gjson.Result) bool { return yield(name.Str, JSON{value}) })
		}
	}
}

// Unambiguous reports whether no two members of an object share a name, in any
// letter case. Parsers differ on which of two they take, so a signature over
// parts of a body is worth nothing without this.
func (j JSON) Unambiguous() bool {
	const maxMembers = 1024
	seen := map[string]bool{}
	for name := range j.Members() {
		name = strings.ToLower(strings.ToUpper(name))
		if seen[name] || len(seen) == maxMembers {
			return false
		}
		seen[name] = true
	}
	return true
}

// Items yields an array's items.
func (j JSON) Items() iter.Seq[JSON] {
	return func(yield func(JSON) bool) {
		if j.value.IsArray() {
			j.value.ForEach(func(_, value gjson.Result) bool { return yield(JSON{value}) })
		}
	}
}

// Splice returns a copy of the body with other JSON text in this value's place.
// The value must exist, and have been reached by plain paths from that body.
func (j JSON) Splice(body []byte, replacement []byte) []byte {
	start, end := j.span(body)
	return slices.Concat(body[:start], replacement, body[end:])
}

// span returns where the value lies in the body, on the terms of [JSON.Splice].
func (j JSON) span(body []byte) (start, end int) {
	start = int(uintptr(unsafe.Pointer(unsafe.StringData(j.value.Raw))) - uintptr(unsafe.Pointer(unsafe.SliceData(body))))
	return start, start + len(j.value.Raw)
}

// SignedKey is the key of an event whose id the signature covers. With no id,
// it is the body's hash.
func SignedKey(id string, body []byte) event.Key {
	if id == "" {
		return BodyKey("", body)
	}
	return event.Key{EventID: id}
}

// BodyKey is the key of an event whose id is unsigned or empty: the id, joined
// with a hash of the body and of whatever else tells events apart.
func BodyKey(id string, body []byte, scope ...string) event.Key {
	digest := sha256.Sum256(body)
	if len(scope) > 0 {
		digest = event.Digest(append([]string{string(digest[:])}, scope...)...)
	}
	return event.Key{EventID: id, Variant: hex.EncodeToString(digest[:16])}
}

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

// IsForm reports whether the request says that its body is a URL-encoded form.
func IsForm(r *Request) bool {
	mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), FormType)
}

// FormType is the content type of a URL-encoded form.
const FormType = "application/x-www-form-urlencoded"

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

// TextReply returns a 200 with a body that no browser will take for a page.
func TextReply(text string) *Reply {
	return &Reply{Status: http.StatusOK, Body: []byte(text), Header: http.Header{
		"Content-Type": {"text/plain; charset=utf-8"}, "X-Content-Type-Options": {"nosniff"},
	}}
}
