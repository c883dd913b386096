// Package codec turns events and requests into the bytes that stores and
// backups keep. The bytes are part of the stored format: a change needs a new
// format version in each of them.
//
// A value is its fields in a fixed order, then a CRC-32C of them. Numbers are
// varints, times are Unix nanoseconds with zero for none, and strings and lists
// start with their length.
package codec

import (
	"net/http"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

const (
	flagDeleted = 1 << iota
	flagStale
	flagHasRequest
)

// TypicalEventSize is about what [AppendEvent] appends, for sizing commits.
const TypicalEventSize = 256

// AppendEvent appends an event, without its Seq and its request.
func AppendEvent(dst []byte, e *event.Event) []byte {
	w := writer{buf: dst, start: len(dst)}
	w.fixed(e.ID[:])
	w.number(int64(e.State))
	w.number(flag(e.Deleted, flagDeleted) | flag(e.Stale, flagStale) | flag(e.HasRequest, flagHasRequest))
	for _, text := range eventTexts(e) {
		w.text(*text)
	}
	for _, at := range eventTimes(e) {
		w.time(*at)
	}
	for _, count := range eventCounts(e) {
		w.number(int64(*count))
	}
	w.number(e.Version)
	w.number(int64(e.SecretID))
	w.number(int64(e.Turn))
	w.number(int64(e.FailingFor))
	w.number(int64(len(e.Attempts)))
	for _, attempt := range e.Attempts {
		w.number(int64(attempt.Number))
		w.time(attempt.At)
		w.number(int64(attempt.Duration))
		w.number(int64(attempt.Status))
		w.text(attempt.Error)
		w.text(attempt.Answer)
		w.number(flag(attempt.Outage, 1))
	}
	w.number(int64(len(e.Nonces)))
	for _, nonce := range e.Nonces {
		w.fixed(nonce.Token[:])
		w.fixed(nonce.Body[:])
	}
	return w.finish()
}

// ReadEvent overwrites e with what [AppendEvent] wrote. It keeps nothing of data.
func ReadEvent(data []byte, e *event.Event) error {
	fields, err := verified(data)
	if err != nil {
		return err
	}
	r := newReader(fields)
	*e = event.Event{}
	r.fixed(e.ID[:])
	e.State = event.State(r.number())
	flags := r.number()
	e.Deleted, e.Stale, e.HasRequest = flags&flagDeleted != 0, flags&flagStale != 0, flags&flagHasRequest != 0
	for _, text := range eventTexts(e) {
		*text = r.text()
	}
	for _, at := range eventTimes(e) {
		*at = r.time()
	}
	for _, count := range eventCounts(e) {
		*count = int(r.number())
	}
	e.Version = r.number()
	e.SecretID = uint32(r.number())
	e.Turn = uint32(r.number())
	e.FailingFor = time.Duration(r.number())
	for n := r.length(); n > 0 && !r.failed; n-- {
		e.Attempts = append(e.Attempts, event.Attempt{
			Number: int(r.number()), At: r.time(), Duration: time.Duration(r.number()),
			Status: int(r.number()), Error: r.text(), Answer: r.text(), Outage: r.number() != 0,
		})
	}
	for n := r.length(); n > 0 && !r.failed; n-- {
		var nonce event.Nonce
		r.fixed(nonce.Token[:])
		r.fixed(nonce.Body[:])
		e.Nonces = append(e.Nonces, nonce)
	}
	if e.State < event.Pending || e.State > event.Claim {
		return ErrDamaged
	}
	return r.finish()
}

func eventTexts(e *event.Event) [9]*string {
	return [...]*string{&e.Inbox, &e.Provider, &e.Key.EventID, &e.Key.Variant, &e.Type, &e.Entity, &e.Tenant, &e.Object, &e.Reason}
}

func eventTimes(e *event.Event) [6]*time.Time {
	return [...]*time.Time{&e.OccurredAt, &e.ReceivedAt, &e.QueuedAt, &e.FinishedAt, &e.Due, &e.LastDuplicateAt}
}

func eventCounts(e *event.Event) [5]*int {
	return [...]*int{&e.Failures, &e.AttemptCount, &e.Replays, &e.Duplicates, &e.BodySize}
}

func flag(set bool, bit int64) int64 {
	if set {
		return bit
	}
	return 0
}

// AppendRequest appends a request: the length of its body, the body, the rest.
func AppendRequest(dst []byte, req *event.Request) []byte {
	w := writer{buf: dst, start: len(dst)}
	w.number(int64(len(req.Body)))
	w.fixed(req.Body)
	for _, text := range requestTexts(req) {
		w.text(*text)
	}
	lines := 0
	for _, values := range req.Header {
		lines += len(values)
	}
	w.number(int64(lines))
	for name, values := range req.Header {
		for _, value := range values {
			w.text(name)
			w.text(value)
		}
	}
	return w.finish()
}

// RequestSize returns no less than what [AppendRequest] appends, and little more.
func RequestSize(req *event.Request) int {
	const lengthSize, fixedSize = 4, 16
	size := fixedSize + len(req.Body)
	for _, text := range requestTexts(req) {
		size += lengthSize + len(*text)
	}
	for name, values := range req.Header {
		for _, value := range values {
			size += 2*lengthSize + len(name) + len(value)
		}
	}
	return size
}

// ReadRequest reads what [AppendRequest] wrote. The body is a part of data, not
// a copy.
func ReadRequest(data []byte) (*event.Request, error) {
	fields, err := verified(data)
	if err != nil {
		return nil, err
	}
	body, rest, err := cutBody(fields)
	if err != nil {
		return nil, err
	}
	r := newReader(rest)
	req := &event.Request{Body: body}
	for _, text := range requestTexts(req) {
		*text = r.text()
	}
	values := make([]string, r.length())
	// There is room for the headers that a delivery adds.
	req.Header = make(http.Header, min(len(values), 64)+8)
	for i := range values {
		name := r.text()
		values[i] = r.text()
		if earlier := req.Header[name]; earlier != nil {
			req.Header[name] = append(earlier, values[i])
		} else {
			req.Header[name] = values[i : i+1 : i+1]
		}
	}
	return req, r.finish()
}

func requestTexts(req *event.Request) [5]*string {
	return [...]*string{&req.Method, &req.URI, &req.Host, &req.ClientIP, &req.Proof}
}
