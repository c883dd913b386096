package verifiers

import (
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

func wantDetail(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want it to mention %q", err, part)
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	stripe, standard := subjectNamed(t, "stripe"), subjectNamed(t, "standard_webhooks")
	wantDetail(t, new(mustRefuse(t, stripe.verifier(t, "sk_test_123"), stripe.signed(t, SampleEvent{}), WrongSecret)), "API key")

	r := standard.unsigned(t, SampleEvent{})
	r.Now = sampleTime
	standard.sign(t, r, standard.Secrets[0])
	r.Now = sampleTime.Add(7 * time.Minute)
	wantDetail(t, new(mustRefuse(t, standard.verifier(t), r, Expired)), "7m0s old")
	r.Now = sampleTime.Add(-time.Hour)
	wantDetail(t, new(mustRefuse(t, standard.verifier(t), r, Expired)), "1h0m0s ahead")
}

func TestSignatureLists(t *testing.T) {
	s := subjectNamed(t, "stripe")
	r := s.signed(t, SampleEvent{})
	timestamp, signature, _ := strings.Cut(r.Header.Get("Stripe-Signature"), ",")
	digits := strings.TrimPrefix(signature, "v1=")
	for header, cause := range map[string]Cause{
		signature + "," + timestamp:                       "",
		timestamp + ", v0=00, v1=zz, v1=00, " + signature: "",
		timestamp + ",v1=" + strings.ToUpper(digits):      "",
		timestamp + ",v0=" + digits:                       Malformed,
		timestamp + ",v1=":                                Malformed,
		timestamp + "," + signature[:len(signature)-2]:    WrongSecret,
		signature:             Malformed,
		"t=soon," + signature: Malformed,
		"t=1," + signature:    WrongSecret,
		timestamp + strings.Repeat(",v1=00", maxSignatures) + "," + signature: WrongSecret,
	} {
		if r.Header.Set("Stripe-Signature", header); cause == "" {
			mustAccept(t, s.verifier(t), r)
		} else {
			mustRefuse(t, s.verifier(t), r, cause)
		}
	}
}

func TestAListIsSignedWithEverySecret(t *testing.T) {
	for _, name := range []string{"stripe", "standard_webhooks", "svix", "polar"} {
		s := subjectNamed(t, name)
		r := s.signed(t, SampleEvent{})
		if err := s.verifier(t, s.Secrets[:]...).(Signer).Sign(r, SecretID(s.Secrets[0])); err != nil {
			t.Fatal(err)
		}
		mustAccept(t, s.verifier(t, s.Secrets[1]), r)
	}
}

func TestVerifyIsSafeForConcurrentUse(t *testing.T) {
	s := subjectNamed(t, "stripe")
	v := s.verifier(t, s.Secrets[1], s.Secrets[0])
	var senders sync.WaitGroup
	for range 8 {
		r := s.signed(t, SampleEvent{ID: s.Sample.FreshID()})
		senders.Go(func() {
			for range 200 {
				if _, err := v.Verify(t.Context(), r); err != nil {
					t.Error(err)
				}
			}
		})
	}
	senders.Wait()
}

func TestTokenInTheQuery(t *testing.T) {
	const secret = "s3/cr+et"
	v, err := Token{Query: "key"}.Build(Config{Secrets: []string{secret}})
	if err != nil {
		t.Fatal(err)
	}
	const query = "z=%7e&key=s3%2Fcr%2Bet&a"
	r := Sample{}.Request(SampleEvent{URL: &url.URL{RawQuery: query + "&key=s3%2Fcr%2Bet"}})
	verdict := mustAccept(t, v, r)
	v.Redact(r)
	if r.URL.RawQuery != "z=%7e&key=REDACTED&a" {
		t.Errorf("stored as %s", r.URL.RawQuery)
	}
	mustRefuse(t, v, r, WrongSecret)
	if err := v.Sign(r, verdict.SecretID); err != nil || r.URL.RawQuery != query {
		t.Errorf("delivered as %s, %v", r.URL.RawQuery, err)
	}
}

func TestTokenSchemes(t *testing.T) {
	for _, c := range []struct{ scheme, secret, header string }{
		{"Bearer", "abc", "bearer  abc"},
		{"Bearer", "Bearer abc", "Bearer abc"},
		{"Basic", "user:pa:ss", "Basic dXNlcjpwYTpzcw=="},
		{"basic", "Basic dXNlcjpwYTpzcw==", "Basic dXNlcjpwYTpzcw=="},
		{"", "Bearer abc", "Bearer abc"},
	} {
		v, err := Token{Header: "Authorization", Scheme: c.scheme}.Build(Config{Secrets: []string{c.secret}})
		if err != nil {
			t.Fatal(err)
		}
		r := Sample{Header: map[string]string{"Authorization": c.header}}.Request(SampleEvent{})
		mustAccept(t, v, r)
		if first, second := v.Redact(cloneRequest(r)), v.Redact(cloneRequest(r)); first == second {
			t.Error("the proof is not salted")
		}
	}
}

func TestParseTimeForms(t *testing.T) {
	for text, after := range map[string]time.Duration{
		"1767268800": 0, "1767268800250": 250 * time.Millisecond, "1767268800000250": 250 * time.Microsecond,
		"1767268800000000250": 250, "1767268800.25": 250 * time.Millisecond,
		"2026-01-01T12:00:00.25Z": 250 * time.Millisecond, "2026-01-01T17:30:00+05:30": 0, "2026-01-01T05:00:00-0700": 0,
		"2026-01-01T12:00:00.250": 250 * time.Millisecond, "2026-01-01 12:00:00 UTC": 0, "2026-01-01 13:00:00 +0100": 0,
	} {
		if got := ParseTime(text); !got.Equal(sampleTime.Add(after)) {
			t.Errorf("%s gave %v", text, got)
		}
	}
	for _, text := range []string{"", "0", "-5", "soon", "Inf", "99999999999", "0001-01-01T00:00:00Z", "2026-13-01T00:00:00Z"} {
		if got := ParseTime(text); !got.IsZero() {
			t.Errorf("%q gave %v", text, got)
		}
	}
}

func TestBatchIsACopyOnlyOfTheSameBatch(t *testing.T) {
	batch := func(body string) event.Facts {
		return Batch([]byte(body), ParseJSON([]byte(body)).Items(), Paths{ID: []string{"id"}, Type: []string{"t"}, Entity: []string{"e"}}.Facts)
	}
	seen := map[event.Key]string{}
	for _, body := range []string{
		`[]`, `[{"id":"a"}]`, `[{"id":"a"},{"id":"b"}]`, `[{"id":"a"},{"id":"c"}]`, `[{"id":"a"},{"id":"b"},{"id":"c"}]`,
		`[{"id":"a"},{"id":"bc"}]`, `[{"id":"a"},{"n":1}]`, `[{"id":"a"},{"n":2}]`, `[{"n":1}]`, `not JSON`,
	} {
		key := batch(body).Key
		if other, taken := seen[key]; taken || key.IsZero() {
			t.Errorf("%s has the key %v, as does %q", body, key, other)
		}
		seen[key] = body
	}
	retried := batch(`[{"id":"a","t":"x","e":"1","attempt":2},{"id":"b","t":"x","e":"2"}]`)
	if seen[retried.Key] != `[{"id":"a"},{"id":"b"}]` {
		t.Error("a retry of a batch is not its copy")
	}
	wantFacts(t, retried, event.Facts{Key: event.Key{EventID: "a"}, Type: "x"})
}

func TestDifferentSamplesAreDifferentEvents(t *testing.T) {
	s := subjectNamed(t, "svix")
	seen := map[event.Key]bool{}
	for _, e := range []SampleEvent{{}, {Type: `odd "type" <id>`}, {Body: []byte("{}")}, {Body: []byte("[]")}, {ID: s.Sample.FreshID()}} {
		verdict := mustAccept(t, s.verifier(t), s.signed(t, e))
		if seen[verdict.Key] || (e.Type != "" && verdict.Type != e.Type) {
			t.Errorf("%+v gave %+v", e, verdict.Facts)
		}
		seen[verdict.Key] = true
	}
}
