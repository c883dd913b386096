package verifiers

import "context"

func init() {
	Register(Provider{
		Name:    "zoom",
		Headers: []string{zoomScheme.Header},
		New:     extend(zoomScheme, func(v *HMACVerifier, _ Config) Verifier { return zoom{v} }),
		Doc:     Doc{Secret: "the app's secret token", Key: "the body", SDK: "npm `@zoom/rivet`"},
		Sample: Sample{
			ID: "4444AAAiAAAAAiAi100000000001", Type: "meeting.started",
			Body: `{"event":"<type>","event_ts":<millis>,"payload":{"account_id":"sampleAccount","object":{"id":"1234567890","uuid":"<id>","topic":"Sample"}}}`,
		},
	})
}

var zoomScheme = HMAC{
	Header: "X-Zm-Signature", Prefix: "v0=",
	Timestamp: Timestamp{Header: "X-Zm-Request-Timestamp"},
	Signed:    "v0:<timestamp>:<body>",
	Identify: Paths{
		Type: []string{"event"}, Tenant: []string{"payload.account_id"}, Time: []string{"event_ts"},
		Entity: []string{"payload.object.uuid", "payload.object.id"},
	}.Identify,
}

type zoom struct{ *HMACVerifier }

// Verify answers a challenge only once it is verified: the answer is an HMAC of
// the sender's text, and so the signature of any request that they like.
func (z zoom) Verify(ctx context.Context, r *Request) (Verdict, error) {
	v, err := z.HMACVerifier.Verify(ctx, r)
	if err != nil || v.Type != "endpoint.url_validation" {
		return v, err
	}
	plain := ParseJSON(r.Body).Text("payload.plainToken")
	encrypted := Hex.Encode(z.Keyring.Sum(Message{[]byte(plain)}, v.SecretID))
	return answerWith(jsonReply(`{"plainToken":"` + escapeJSON(plain) + `","encryptedToken":"` + encrypted + `"}`)), nil
}
