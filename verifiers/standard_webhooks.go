package verifiers

import (
	"context"
	"errors"
	"net/http"
	"regexp"
	"strings"
	"time"
)

// The two spellings of the headers.
const (
	standardFamily = "Webhook-"
	svixFamily     = "Svix-"
)

func init() {
	options := []Option{{Name: "endpoint_id", Usage: "ID"}}
	sample := func(family string) Sample {
		return Sample{
			ID: "msg_100000000001", Type: "invoice.paid", Header: map[string]string{family + "Id": "<id>"},
			Body: `{"type":"<type>","timestamp":"<time>","data":{"id":"inv_sample","amount":2000,"currency":"usd"}}`,
		}
	}
	Register(Provider{
		Name: "standard_webhooks",
		Aliases: []string{
			"anthropic", "brex", "dodo_payments", "drata", "etsy", "gemini", "kong", "lithic",
			"openai", "recall", "render", "replicate", "supabase", "taskrabbit", "vanta",
		},
		Headers: []string{"Webhook-Signature"},
		Options: options,
		New:     func(c Config) (Verifier, error) { return newStandard(c, standardFamily, svixFamily) },
		Sample:  sample(standardFamily),
		Doc: Doc{
			Secret: "the signing secret, `whsec_…`, or a public key, `whpk_…`", Key: "`webhook-id`",
			SDK: "npm and Go `standardwebhooks`", Vector: true,
			Note: "With a public key the original signature goes through, and is too old for the app's own check after five minutes: " +
				"drop that check, or use `sign_with`. `v2a` signatures also need `endpoint_id`. " +
				"Keep a hook whose answer the sender waits for, as Supabase does with most auth hooks, out of the inbox.",
		},
	})
	Register(Provider{
		Name:    "svix",
		Aliases: []string{"clerk", "resend"},
		Headers: []string{"Svix-Signature"},
		Options: options,
		New:     func(c Config) (Verifier, error) { return newStandard(c, svixFamily, standardFamily) },
		Sample:  sample(svixFamily),
		Doc: Doc{
			Secret: "the signing secret, `whsec_…`, or a public key, `whpk_…`", Key: "`svix-id`",
			SDK: "npm `svix`", Vector: true,
		},
	})
}

// standardVerifier takes either family of headers, signed with a secret or a public key.
type standardVerifier struct {
	// shared has a verifier for each family, or none if there are only public keys.
	shared either
	public standardPublicKeys
	// challenge answers for the first secret.
	challenge func(challenge string) string
}

// standardSigner is a standardVerifier that has a secret to sign with.
type standardSigner struct{ *standardVerifier }

func newStandard(c Config, families ...string) (Verifier, error) {
	if len(c.Secrets) == 0 {
		return nil, errNoSecret
	}
	public, secrets, err := splitStandardKeys(c, families)
	if err != nil {
		return nil, err
	}
	v := &standardVerifier{public: public}
	if len(secrets) == 0 {
		v.challenge = public.answerChallenge
		return v, nil
	}
	c.Secrets = secrets
	for _, family := range families {
		shared, err := standardScheme(family, standardKeys, identifyStandard).Build(c)
		if err != nil {
			return nil, err
		}
		v.shared = append(v.shared, shared)
	}
	key := standardKey(secrets[0])
	v.challenge = func(challenge string) string { return "v1," + answerStandardChallenge(key, challenge) }
	return standardSigner{v}, nil
}

func (v *standardVerifier) Verify(ctx context.Context, r *Request) (Verdict, error) {
	// The answer is made with a key derived for this alone, so it signs nothing for the asker.
	if challenge := r.Header.Get("Webhook-Challenge"); challenge != "" {
		return Verdict{Action: Answer, Reply: &Reply{
			Status: http.StatusNoContent, Header: http.Header{"Webhook-Challenge-Response": {v.challenge(challenge)}},
		}}, nil
	}
	if len(v.shared) == 0 {
		return v.public.verify(r)
	}
	verdict, err := v.shared.Verify(ctx, r)
	if err != nil && v.public.applies(r) {
		return v.public.verify(r)
	}
	return verdict, err
}

func (v standardSigner) Sign(r *Request, secretID uint32) error {
	switch {
	case v.public.has(secretID):
		return nil
	case secretID == 0:
		// The request is not one that this verifier took in, so a signature of the
		// other family is somebody else's.
		return v.shared[0].Sign(r, secretID)
	default:
		return v.vouchedFor(r).Sign(r, secretID)
	}
}

// vouchedFor returns the families to sign again. One good signature lets a
// request in, so the other family may have an id that a stranger chose.
func (v standardSigner) vouchedFor(r *Request) either {
	if !v.shared[0].Carries(r) || !v.shared[1].Carries(r) || r.Header.Get(standardFamily+"Id") == r.Header.Get(svixFamily+"Id") {
		return v.shared
	}
	var genuine either
	for _, family := range v.shared {
		if secretID, _ := family.(*HMACVerifier).Check(r); secretID != 0 {
			genuine = append(genuine, family)
		}
	}
	if genuine == nil {
		// The secret that verified it is gone.
		return v.shared[:1]
	}
	return genuine
}

var standardTimestamp = Timestamp{Tolerance: 5 * time.Minute, BothWays: true}

// swallowedTime finds, in an id, the time and the start of the body that were
// signed after it. An id may have dots of its own, so they alone tell nothing.
var swallowedTime = regexp.MustCompile(`\.\d{10}\.\s*[{\[]`)

// standardScheme is Standard Webhooks' v1, under headers that start with family.
func standardScheme(family string, keys KeysFunc, identify func(r *Request, id string) Verdict) HMAC {
	idHeader, timestamp := family+"Id", standardTimestamp
	timestamp.Header = family + "Timestamp"
	return HMAC{
		Header: family + "Signature", Prefix: "v1,", Separator: " ", Encoding: Base64,
		Timestamp:  timestamp,
		Signed:     "<header:" + idHeader + ">.<timestamp>.<body>",
		Boundaries: func(r *Request, _ string) bool { return !swallowedTime.MatchString(r.Header.Get(idHeader)) },
		Keys:       keys,
		Identify:   func(r *Request) (Verdict, error) { return identify(r, r.Header.Get(idHeader)), nil },
	}
}

// standardKey also takes a secret as Supabase shows it, after "v1,".
func standardKey(secret string) []byte {
	return Base64.Decode(strings.TrimPrefix(strings.TrimPrefix(secret, "v1,"), "whsec_"))
}

func standardKeys(secret string) ([][]byte, error) {
	key := standardKey(secret)
	if key == nil {
		return nil, errors.New("a Standard Webhooks secret is whsec_ and then base64, and this cannot be decoded: " +
			"copy it again, or make one with `echo whsec_$(openssl rand -base64 32)`")
	}
	return [][]byte{key}, nil
}

// identifyStandard gives no object: the standard does not say that data is a snapshot.
func identifyStandard(r *Request, id string) (v Verdict) {
	body := ParseJSON(r.Body)
	v.Key = SignedKey(id, r.Body)
	v.Type = body.Text("type", "event_type", "event")
	v.Entity = body.Text("data.id", "data.email_id")
	v.OccurredAt = body.Time("timestamp", "created_at")
	return v
}
