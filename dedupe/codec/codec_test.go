package codec

import (
	"bytes"
	"encoding/hex"
	"errors"
	"net/http"
	"reflect"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

func fullEvent() *event.Event {
	at := func(n int64) time.Time { return time.Unix(1_700_000_000, n) }
	return &event.Event{
		ID: event.ID{0: 0xa1, 15: 0xa2}, Inbox: "shop", Provider: "stripe",
		Facts: event.Facts{
			Key: event.Key{EventID: "evt_1", Variant: "v"}, Type: "t", Entity: "e", Tenant: "n", OccurredAt: at(1),
			Object: "o", Version: -7, Deleted: true, SecretID: 1<<32 - 1,
		},
		State: event.Dead, Reason: "r", ReceivedAt: at(2), QueuedAt: at(3), FinishedAt: at(4), Turn: 8,
		Standing:     event.Standing{Due: at(5), Failures: 9, FailingFor: 10},
		AttemptCount: 11, Replays: 12, Stale: true, Duplicates: 13, LastDuplicateAt: at(6), BodySize: 14, HasRequest: true,
		Attempts: []event.Attempt{{Number: 15, At: at(7), Duration: 16, Status: 500, Error: "x", Answer: "\x00\xff", Outage: true}},
		Nonces:   []event.Nonce{{Token: [16]byte{0: 0xb1}, Body: [16]byte{15: 0xb2}}},
	}
}

func fullRequest() *event.Request {
	return &event.Request{
		Method: http.MethodPost, URI: "/hook?a", Host: "h", ClientIP: "::1", Proof: "p",
		Header: http.Header{"Via": {"first", "", "last"}}, Body: []byte("{}\x00"),
	}
}

// Stores and backups hold these bytes. A change to them needs new format versions.
const (
	goldenEvent   = "a10000000000000000000000000000a2060e0873686f700c7374726970650a6576745f31027602740265026e026f02728280d0e2c6bfce972f8480d0e2c6bfce972f8680d0e2c6bfce972f8880d0e2c6bfce972f8a80d0e2c6bfce972f8c80d0e2c6bfce972f1216181a1c0dfeffffff1f1014021e8e80d0e2c6bfce972f20e80702780400ff0202b1000000000000000000000000000000000000000000000000000000000000b246620666"
	goldenRequest = "067b7d0008504f53540e2f686f6f6b3f610268063a3a31027006065669610a6669727374065669610006566961086c6173747d91b01b"
)

func TestStoredFormat(t *testing.T) {
	prefix := []byte("already there")
	storedEvent, storedRequest := AppendEvent(prefix, fullEvent())[len(prefix):], AppendRequest(nil, fullRequest())
	if got := hex.EncodeToString(storedEvent); got != goldenEvent {
		t.Errorf("event: %s", got)
	}
	if got := hex.EncodeToString(storedRequest); got != goldenRequest {
		t.Errorf("request: %s", got)
	}
	e := &event.Event{Seq: 1, Attempts: make([]event.Attempt, 3)}
	err := ReadEvent(storedEvent, e)
	if clear(storedEvent); err != nil || !reflect.DeepEqual(e, fullEvent()) {
		t.Errorf("read %+v, %v", e, err)
	}
	if req, err := ReadRequest(storedRequest); err != nil || !reflect.DeepEqual(req, fullRequest()) {
		t.Errorf("read %+v, %v", req, err)
	}
}

// A field that is added to an event must be added to the format, and to the samples.
func TestSamplesSetEveryField(t *testing.T) {
	var check func(path string, v reflect.Value)
	check = func(path string, v reflect.Value) {
		switch {
		case path == "Event.Seq" || path == "Event.Request":
		case v.IsZero():
			t.Errorf("%s is not set", path)
		case v.Kind() == reflect.Slice:
			check(path, v.Index(0))
		case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
			for field, value := range v.Fields() {
				check(path+"."+field.Name, value)
			}
		}
	}
	check("Event", reflect.ValueOf(*fullEvent()))
	check("Request", reflect.ValueOf(*fullRequest()))
}

func TestAnyDamageIsNoticed(t *testing.T) {
	readEvent := func(data []byte) error { return ReadEvent(data, new(event.Event)) }
	readRequest := func(data []byte) error {
		_, err := ReadRequest(data)
		return err
	}
	for _, c := range []struct {
		stored []byte
		read   func([]byte) error
	}{{AppendEvent(nil, fullEvent()), readEvent}, {AppendRequest(nil, fullRequest()), readRequest}} {
		for i := range c.stored {
			flipped := bytes.Clone(c.stored)
			flipped[i] ^= 1 << (i % 8)
			if !errors.Is(c.read(flipped), ErrDamaged) || !errors.Is(c.read(c.stored[:i]), ErrDamaged) {
				t.Fatalf("damage at byte %d of %d passed", i, len(c.stored))
			}
		}
	}
}

func TestReadRequestCanBeAddedTo(t *testing.T) {
	stored := AppendRequest(nil, &event.Request{Header: http.Header{"A": {"1"}, "B": {"2"}, "C": {"3"}}, Body: []byte("body")})
	before := bytes.Clone(stored)
	req, err := ReadRequest(stored)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"A", "B", "C"} {
		req.Header.Add(name, "added")
	}
	req.Body = append(req.Body, "more"...)
	if want := (http.Header{"A": {"1", "added"}, "B": {"2", "added"}, "C": {"3", "added"}}); !reflect.DeepEqual(req.Header, want) || !bytes.Equal(stored, before) {
		t.Errorf("appending overwrote something: %v", req.Header)
	}
}

// sealed gives fields their checksum, so that the fuzzer gets past it.
func sealed(fields []byte) []byte { return (&writer{buf: bytes.Clone(fields)}).finish() }

func FuzzReadEvent(f *testing.F) {
	fields, _ := verified(AppendEvent(nil, fullEvent()))
	f.Add(fields)
	f.Fuzz(func(t *testing.T, fields []byte) {
		var first, second event.Event
		if ReadEvent(sealed(fields), &first) != nil {
			return
		}
		if err := ReadEvent(AppendEvent(nil, &first), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

func FuzzReadRequest(f *testing.F) {
	fields, _ := verified(AppendRequest(nil, fullRequest()))
	f.Add(fields)
	f.Fuzz(func(t *testing.T, fields []byte) {
		first, err := ReadRequest(sealed(fields))
		if err != nil {
			return
		}
		stored := AppendRequest(nil, first)
		if second, err := ReadRequest(stored); err != nil || !reflect.DeepEqual(first, second) {
			t.Fatalf("%+v came back as %+v, %v", first, second, err)
		}
		if RequestSize(first) < len(stored) {
			t.Fatalf("RequestSize is %d for %d bytes", RequestSize(first), len(stored))
		}
	})
}
