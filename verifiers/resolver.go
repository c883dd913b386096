package verifiers

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// Resolver is the [Verifier] of a provider that sends no webhooks, only the
// buyer's browser. Verify reads the browser's request into [Verdict.Claim], and
// does no I/O.
type Resolver interface {
	Verifier
	// ParsePayment reads the JSON with which an app registers a payment, which
	// is also the form of [Payment.JSON]. Its error says what the app should send.
	ParsePayment(body []byte) (Payment, error)
	// Resolve asks the provider. It returns [ErrUnknownPayment] if that has no
	// such payment, and a [*Refusal] if it refuses our key. Errors hold no secret.
	Resolve(ctx context.Context, p Payment) (*Statement, error)
}

// ErrUnknownPayment is a provider's answer about a payment that it does not have.
var ErrUnknownPayment = errors.New("the provider knows no such payment")

// Payment is what it takes to look a payment up.
type Payment struct {
	// ID is the provider's or the merchant's name for it.
	ID string
	// Merchant is set if the ID is unique only to that.
	Merchant string
	// JSON is in one canonical form, so equal payments have equal bytes.
	JSON []byte
}

// Name is the entity of the payment's claims and events.
func (p Payment) Name() string { return Scoped(p.Merchant, p.ID) }

// Claim is what a returning browser says.
type Claim struct {
	Payment
	// Signed is the provider's own statement, if the browser has brought one.
	Signed *Statement
}

// Statement is a provider's own word on a payment.
type Statement struct {
	// Facts have the payment's status as their Type.
	event.Facts
	// Final is set once the payment needs no more following. It is then an event.
	Final bool
	// Body is the event's JSON.
	Body []byte
}

// paymentStages orders a provider's final statuses, in lower case, as they can
// follow each other. Any other status is still open.
type paymentStages map[string]int64

// The stages of a payment.
const (
	stageFailed = iota + 1
	stagePaid
	stagePartlyRefunded
	stageRefunded
)

func (s paymentStages) statement(p Payment, status string, body []byte) *Statement {
	name, folded := p.Name(), strings.ToLower(status)
	statement := &Statement{Final: s[folded] != 0, Body: body, Facts: event.Facts{
		Key:  event.Key{EventID: p.ID, Variant: Join("/", p.Merchant, folded)},
		Type: status, Entity: name, Object: name, Version: s[folded],
	}}
	statement.Clean()
	return statement
}

// paymentID has no comma or equals sign, which would blur eSewa's signed fields.
var paymentID = regexp.MustCompile(`^[\w.:@#/+ -]{1,100}$`)

// returnParameter reads a parameter that a provider has added to the return
// URL. It may come after a second question mark, and with its plus signs bare.
func returnParameter(r *Request, name string) (string, error) {
	var found string
	for pair := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == '?' }) {
		key, value, _ := strings.Cut(pair, "=")
		if key, _ = url.PathUnescape(key); key != name {
			continue
		}
		value, err := url.PathUnescape(value)
		// With two, the app's page might show one payment with the other's status.
		if err != nil || value == "" || (found != "" && value != found) {
			return "", Refuse(Malformed, "the %s parameter cannot be read, or has several values", name)
		}
		found = value
	}
	if found == "" {
		return "", Refuse(NoSignature, "the request has no %s parameter: it is not a buyer's return from the provider", name)
	}
	return found, nil
}

// returner is a [Resolver] that can play the buyer's browser.
type returner interface {
	// asReturn turns a sample, whose body is a payment, into the browser's request.
	asReturn(r *Request)
}

func redirectWith(r *Request, name, value string) {
	r.Method, r.Header, r.Body = http.MethodGet, http.Header{}, nil
	r.URL.RawQuery = Join("&", r.URL.RawQuery, name+"="+url.QueryEscape(value))
}

// walletMethods are the browser's, and the POST with which an app registers a payment.
var walletMethods = []string{http.MethodGet, http.MethodHead, http.MethodPost}
