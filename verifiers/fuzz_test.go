package verifiers

import (
	"bytes"
	"encoding/json"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// signingSubjects are the providers that can be tried without a mock.
func signingSubjects(t testing.TB) (subjects []subject) {
	for _, p := range All() {
		if s := subjectNamed(t, p.Name); s.OwnSuite == "" && s.Configure == nil {
			subjects = append(subjects, s)
		}
	}
	return subjects
}

// FuzzHeaders puts any text in any one of a signed sample's headers, and checks
// it with a secret that never signed anything: nothing may get through.
func FuzzHeaders(f *testing.F) {
	subjects := signingSubjects(f)
	var samples []*Request
	var verifiers []Verifier
	for i, s := range subjects {
		sample := s.signed(f, SampleEvent{})
		samples, verifiers = append(samples, sample), append(verifiers, s.verifier(f, s.Secrets[1]))
		for name := range sample.Header {
			f.Add(uint8(i), name, sample.Header.Get(name), sample.URL.RawQuery)
		}
	}
	f.Fuzz(func(t *testing.T, provider uint8, name, value, query string) {
		i := int(provider) % len(subjects)
		r := cloneRequest(samples[i])
		r.Header.Set(name, value)
		r.URL.RawQuery = query
		verdict, err := verifiers[i].Verify(t.Context(), r)
		if err == nil && verdict.Action != Answer {
			t.Fatalf("%s accepted a forgery", subjects[i].Name)
		}
		if err != nil && AsRefusal(err) == nil {
			t.Fatalf("%s: %v, want a refusal", subjects[i].Name, err)
		}
	})
}

// FuzzBody signs any body, so that what reads a verified one is reached too.
func FuzzBody(f *testing.F) {
	subjects := signingSubjects(f)
	for i, s := range subjects {
		body := s.unsigned(f, SampleEvent{}).Body
		for _, seed := range [][]byte{body, body[:len(body)/2], {}, []byte("not JSON"), []byte("[{}]")} {
			f.Add(uint8(i), seed)
		}
	}
	f.Fuzz(func(t *testing.T, provider uint8, body []byte) {
		tryBody(t, subjects[int(provider)%len(subjects)], body)
	})
}

// tryBody wants a body that the signature covers to be accepted, whatever it
// holds. Other schemes have to find parts of it, and may refuse.
func tryBody(t *testing.T, s subject, body []byte) {
	v := s.verifier(t)
	r := s.unsigned(t, SampleEvent{ID: s.Sample.ID, Body: append([]byte{}, body...)})
	if verdict, err := v.Verify(t.Context(), r); err == nil && verdict.Action != Answer {
		t.Fatalf("%s accepted an unsigned request", s.Name)
	}
	coversBody := s.Alter == nil && s.Unsign == nil && !s.BodyUnsigned && s.Sign == nil && (!s.JSONOnly || opensJSON(body))
	if s.Sign != nil {
		s.Sign(t, r, s.Secrets[0])
	} else if v.(Signer).Sign(r, 0) != nil {
		return
	}
	verdict, err := v.Verify(t.Context(), r)
	switch {
	case err != nil && (coversBody || AsRefusal(err) == nil):
		t.Fatalf("%s: %v", s.Name, err)
	case err == nil && verdict.Action == Answer && verdict.Reply == nil:
		t.Fatalf("%s answers with no reply", s.Name)
	}
}

func TestNestingCostsNoStack(t *testing.T) {
	const depth = 200_000
	defer debug.SetMaxStack(debug.SetMaxStack(1 << 20))
	for _, s := range signingSubjects(t) {
		for _, opening := range []string{"[", `{"data":`} {
			tryBody(t, s, bytes.Repeat([]byte(opening), depth))
		}
	}
}

func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"1767268800", "1767268800123", "1767268800.5", "2026-01-01T12:00:00Z", "2026-01-01 12:00:00 UTC", "-1", "NaN"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if at := ParseTime(text); !at.IsZero() && !ParseTime(RFC3339Nano.Format(at)).Equal(at) {
			t.Fatalf("%q gave %v, which does not read back", text, at)
		}
	})
}

func FuzzSetParameter(f *testing.F) {
	f.Add("a=1&token=old&b=%20&tok%65n=other", "s3/cr et")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, query, value string) {
		before, _ := url.ParseQuery(query)
		after, _ := url.ParseQuery(setParameter(query, "token", value))
		if before["token"] = []string{value}; value == "" {
			before.Del("token")
		}
		if strings.Count(query, "&") < 1000 && before.Encode() != after.Encode() {
			t.Fatalf("got %v, want %v", after, before)
		}
	})
}

// FuzzSplice compares with encoding/json, which shares no code with it.
func FuzzSplice(f *testing.F) {
	f.Add([]byte(` {"a":"é\n", "data" : { "object": {"id":[1]} ,"b":null}} `))
	f.Fuzz(func(t *testing.T, body []byte) {
		old := ParseJSON(body).At("data.object")
		if !old.Exists() {
			return
		}
		if !slices.Equal(old.Splice(body, []byte(old.Raw())), body) {
			t.Fatal("putting a value in its own place changed the body")
		}
		if spliced := old.Splice(body, []byte(`"new"`)); json.Valid(body) && (!json.Valid(spliced) || ParseJSON(spliced).Text("data.object") != "new") {
			t.Fatalf("got %s", spliced)
		}
	})
}
