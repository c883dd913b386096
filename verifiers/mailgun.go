package verifiers

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

func init() {
	Register(Provider{
		Name: "mailgun",
		New:  newMailgun,
		Doc: Doc{
			Secret: "the HTTP webhook signing key",
			Key:    "the event's `id` and `timestamp`; for inbound mail, every field but the signature",
			SDK:    "Go `mailgun-go`",
			Note: "Mailgun signs a token, not the event. A token that comes again with another body is refused, and so is one more than a day old. " +
				"Each attempt has a new `timestamp`, `token` and `signature` in its body.",
		},
		Sample: Sample{
			ID: "CPgfbmQMTC100000000001", Type: "delivered",
			Body: `{"signature":{"timestamp":"0","token":"","signature":""},"event-data":{"id":"<id>","event":"<type>","timestamp":<unix>.5,` +
				`"recipient":"buyer@example.com","message":{"headers":{"message-id":"sample@mg.example.com"}}}}`,
		},
	})
}

// mailgunTolerance outlasts Mailgun's eight hours of retries. Its SDK checks no
// age, but a signature fits any body, and its token is not remembered for ever.
const mailgunTolerance = 24 * time.Hour

// mailgunSignatures are the account's own, and that of a subaccount's parent.
var mailgunSignatures = []string{"signature", "parent-signature"}

type mailgun struct {
	keyring   *Keyring
	timestamp Timestamp
}

func newMailgun(c Config) (Verifier, error) {
	keyring, err := NewKeyring(nil, c.Secrets, nil)
	return mailgun{keyring, Timestamp{Tolerance: c.toleranceWithNonce(mailgunTolerance)}}, err
}

// mailgunSeal is the part of a body that signs it: an event's "signature", or
// the same fields in the form of an inbound message.
type mailgunSeal struct {
	body   []byte
	fields map[string]formField
}

func isMailgunSealField(name string) bool {
	return name == "timestamp" || name == "token" || slices.Contains(mailgunSignatures, name)
}

func readMailgunSeal(r *Request) mailgunSeal {
	seal := mailgunSeal{r.Body, map[string]formField{}}
	if body := ParseJSON(r.Body); body.Exists() {
		for name, value := range body.At("signature").Members() {
			if isMailgunSealField(name) && value.Exists() {
				start, end := value.span(r.Body)
				if end-start >= 2 && r.Body[start] == '"' {
					start, end = start+1, end-1
				}
				seal.fields[name] = formField{name, start, end}
			}
		}
		return seal
	}
	for field := range formFields(r) {
		if isMailgunSealField(field.name) {
			seal.fields[field.name] = field
		}
	}
	return seal
}

func (s mailgunSeal) value(name string) []byte {
	return s.body[s.fields[name].start:s.fields[name].end]
}

func (s mailgunSeal) message() Message { return Message{s.value("timestamp"), s.value("token")} }

func (s mailgunSeal) signature(name string) []byte { return Hex.Decode(string(s.value(name))) }

// with returns a copy of the body in which every field has its new value.
func (s mailgunSeal) with(values map[string]string) (body []byte) {
	copied := 0
	for _, field := range slices.SortedFunc(maps.Values(s.fields), func(a, b formField) int { return a.start - b.start }) {
		body = append(append(body, s.body[copied:field.start]...), values[field.name]...)
		copied = field.end
	}
	return append(body, s.body[copied:]...)
}

func (m mailgun) Verify(_ context.Context, r *Request) (Verdict, error) {
	seal := readMailgunSeal(r)
	if len(seal.value("signature")) == 0 {
		return Verdict{}, Refuse(NoSignature, "the body has no signature: the request is not from Mailgun")
	}
	signedAt := ParseTime(string(seal.value("timestamp")))
	if signedAt.IsZero() || len(seal.value("token")) == 0 {
		return Verdict{}, Refuse(Malformed, "the body's signature has no token, or no readable timestamp")
	}
	secretID, ok := m.keyring.Match(seal.message(), seal.signature("signature"), seal.signature("parent-signature"))
	if !ok {
		return Verdict{}, mismatch("the body's signature", "use the HTTP webhook signing key, not an API key")
	}
	if err := m.timestamp.Check(signedAt, r.Now); err != nil {
		return Verdict{}, err
	}
	// All that is signed is the nonce, or digits moved between the two halves would make a new one.
	v := Verdict{Facts: mailgunFacts(r), Nonce: string(slices.Concat(seal.message()...))}
	v.SecretID = secretID
	return v, nil
}

// Sign makes a new token too, as Mailgun tells apps to refuse one that they have seen.
func (m mailgun) Sign(r *Request, secretID uint32) error {
	seal := readMailgunSeal(r)
	for _, name := range []string{"timestamp", "token", "signature"} {
		if _, ok := seal.fields[name]; !ok {
			return errors.New(`the body has no place for a signature: give it "signature":{"timestamp":"","token":"","signature":""}`)
		}
	}
	var token [25]byte
	rand.Read(token[:])
	values := map[string]string{"timestamp": UnixSeconds.Format(r.Now), "token": Hex.Encode(token[:])}
	for _, name := range mailgunSignatures {
		signedBy, _ := m.keyring.Match(seal.message(), seal.signature(name))
		values[name] = Hex.Encode(m.keyring.Sum(Message{[]byte(values["timestamp"] + values["token"])}, cmp.Or(signedBy, secretID)))
	}
	r.Body = seal.with(values)
	return nil
}

func mailgunFacts(r *Request) (facts event.Facts) {
	body := ParseJSON(r.Body)
	if !body.Exists() {
		return mailgunFormFacts(r)
	}
	data := body.At("event-data")
	facts.Type, facts.OccurredAt = data.Text("event"), data.Time("timestamp")
	facts.Entity = data.Text("message.headers.message-id")
	facts.Tenant = data.Text("domain.name")
	if id := data.Text("id"); id != "" {
		// An id is unique only within a day.
		facts.Key = event.Key{EventID: id, Variant: Join("/", facts.Type, data.Text("timestamp"))}
	} else if data.Exists() {
		facts.Key = BodyKey("", []byte(data.Raw()))
	}
	return facts
}

// mailgunFormFacts leaves out of the key what a retry may change: the seal, and
// a multipart boundary.
func mailgunFormFacts(r *Request) event.Facts {
	var id string
	isMail, content := false, sha256.New()
	for field := range formFields(r) {
		if isMailgunSealField(field.name) {
			continue
		}
		value := r.Body[field.start:field.end]
		name, digest := event.Digest(field.name), sha256.Sum256(value)
		content.Write(append(name[:], digest[:]...))
		isMail = isMail || field.name == "body-plain" || field.name == "body-mime"
		if field.name == "Message-Id" {
			id = string(value)
		}
	}
	if !isMail {
		// Only the seal tells one of a legacy webhook's opens or clicks from the next.
		return event.Facts{}
	}
	if unescaped, err := url.QueryUnescape(id); err == nil && IsForm(r) {
		id = unescaped
	}
	return event.Facts{Type: "inbound", Key: BodyKey(id, content.Sum(nil))}
}
