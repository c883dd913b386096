package verifiers

import (
	"errors"
	"strings"
	"time"
)

func init() {
	Register(Provider{
		Name:    "standard_webhooks",
		Headers: []string{"Webhook-Signature"},
		New:     standardScheme("Webhook-", standardKeys, identifyStandard).New,
		Doc:     Doc{Secret: "the signing secret, `whsec_…`", Key: "`webhook-id`", Vector: true},
		Sample: Sample{
			ID: "msg_100000000001", Type: "invoice.paid", Header: map[string]string{"Webhook-Id": "<id>"},
			Body: `{"type":"<type>","timestamp":"<time>","data":{"id":"inv_sample","amount":2000,"currency":"usd"}}`,
		},
	})
}

// standardScheme is Standard Webhooks' v1, under headers that start with family.
func standardScheme(family string, keys KeysFunc, identify func(r *Request, id string) Verdict) HMAC {
	idHeader := family + "Id"
	return HMAC{
		Header: family + "Signature", Prefix: "v1,", Separator: " ", Encoding: Base64,
		Timestamp: Timestamp{Header: family + "Timestamp", Tolerance: 5 * time.Minute, BothWays: true},
		Signed:    "<header:" + idHeader + ">.<timestamp>.<body>",
		Keys:      keys,
		Identify:  func(r *Request) (Verdict, error) { return identify(r, r.Header.Get(idHeader)), nil },
	}
}

func standardKeys(secret string) ([][]byte, error) {
	key := Base64.Decode(strings.TrimPrefix(secret, "whsec_"))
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
	v.Entity = body.Text("data.id")
	v.OccurredAt = body.Time("timestamp", "created_at")
	return v
}
