package verifiers

import (
	"context"
	"regexp"
)

func init() {
	Register(Provider{
		Name:    "mollie",
		Headers: []string{"X-Mollie-Signature"},
		New:     withScreen(mollieScheme, refuseMollieClassic),
		Doc:     Doc{Secret: "the webhook's signing secret", Key: "`id`"},
		Sample: Sample{
			ID: "event_100000000001", Type: "payment-link.paid",
			Body: `{"resource":"event","id":"<id>","type":"<type>","entityId":"pl_sample","createdAt":"<time>"}`,
		},
	})
	Register(Provider{
		Name:           "mollie_classic",
		SecretOptional: true,
		New:            newMollieClassic,
		Doc: Doc{
			Secret: "optional: a value that you add to `webhookUrl` as `?token=`", Key: "never: each change sends the same body", Signing: TokenPutBack,
			Note: "These calls hold only an id, for the app to look up, and are not signed. " +
				"Without a secret anyone can queue one, though nothing but `id=…` gets through.",
		},
		Sample: Sample{ID: "tr_100000000001", Header: map[string]string{"Content-Type": FormType}, Body: "id=<id>"},
	})
}

var mollieClassicBody = regexp.MustCompile(`^id=([a-z]{1,16}_[0-9A-Za-z]{1,64})$`)

var mollieScheme = HMAC{
	// The header repeats during a rotation, and a proxy may join its lines.
	Header: "X-Mollie-Signature", Prefix: "sha256=", PrefixOptional: true, Separator: ",", SignOnce: true,
	Identify: Paths{ID: []string{"id"}, Type: []string{"type"}, Entity: []string{"entityId"}, Time: []string{"createdAt"}}.Identify,
}

func refuseMollieClassic(r *Request) (*Reply, error) {
	if r.Header.Get(mollieScheme.Header) == "" && mollieClassicBody.Match(r.Body) {
		return nil, Refuse(NoSignature, "this is a classic Mollie webhook, which is not signed: give it a route with the provider mollie_classic")
	}
	return nil, nil
}

func newMollieClassic(c Config) (Verifier, error) {
	if len(c.Secrets) == 0 {
		return mollieBareID{}, nil
	}
	return Token{Query: "token", Identify: func(r *Request) (v Verdict, _ error) {
		v.Entity = mollieClassicID(r)
		return v, nil
	}}.New(c)
}

func mollieClassicID(r *Request) string {
	if match := mollieClassicBody.FindSubmatch(r.Body); match != nil {
		return string(match[1])
	}
	return ""
}

// mollieBareID lets through a request that claims nothing: the app has to ask Mollie.
type mollieBareID struct{}

func (mollieBareID) Verify(_ context.Context, r *Request) (v Verdict, _ error) {
	if v.Entity = mollieClassicID(r); v.Entity == "" {
		return v, Refuse(Malformed, "the body is more or less than the id of a Mollie object")
	}
	return v, nil
}

func (mollieBareID) Sign(*Request, uint32) error { return nil }
