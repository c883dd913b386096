package verifiers

import (
	"context"
	"strconv"
	"strings"
)

const docuSignFamily = "X-Docusign-Signature-"

func init() {
	Register(Provider{
		Name:    "docusign",
		Headers: []string{docuSignFamily + "1", docuSignFamily + "2", docuSignFamily + "3"},
		New: func(c Config) (Verifier, error) {
			keyring, err := NewKeyring(nil, c.Secrets, nil)
			return docuSign{keyring}, err
		},
		Doc: Doc{
			Secret: "a Connect HMAC key",
			Key:    "`event`, envelope, recipient and `generatedDateTime`; for XML, the body",
			Note:   "If the configuration includes documents, raise `max_body` to fit the largest envelope.",
		},
		Sample: Sample{
			ID: "93be49ab-afa0-4adf-933c-100000000001", Type: "envelope-completed",
			Body: `{"event":"<type>","apiVersion":"v2.1","retryCount":0,"configurationId":10418,"generatedDateTime":"<time>",` +
				`"data":{"accountId":"sample-account","userId":"sample-user","envelopeId":"<id>"}}`,
		},
	})
}

// docuSign has a numbered header for each of the account's keys.
type docuSign struct{ keyring *Keyring }

func docuSignSignatures(r *Request) (signatures [][]byte) {
	for name := range r.Header {
		if strings.HasPrefix(name, docuSignFamily) {
			signatures = append(signatures, Base64.Decode(r.Header.Get(name)))
		}
	}
	return signatures
}

func (d docuSign) Verify(_ context.Context, r *Request) (Verdict, error) {
	signatures := docuSignSignatures(r)
	if signatures == nil {
		return Verdict{}, missing(docuSignFamily + "1")
	}
	secretID, ok := d.keyring.Match(Message{r.Body}, signatures...)
	if !ok {
		return Verdict{}, mismatch(docuSignFamily+"1", "")
	}
	return identify(identifyDocuSign, r, secretID)
}

// Sign keeps signatures that are still good. They have no age, and the app may
// look under one number for a key that we do not have.
func (d docuSign) Sign(r *Request, secretID uint32) error {
	if signedBy, ok := d.keyring.Match(Message{r.Body}, docuSignSignatures(r)...); ok && signedBy == secretID {
		return nil
	}
	for i, sum := range d.keyring.Sums(Message{r.Body}, secretID) {
		r.Header.Set(docuSignFamily+strconv.Itoa(i+1), Base64.Encode(sum))
	}
	return nil
}

func identifyDocuSign(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	data, generated := body.At("data"), body.Text("generatedDateTime")
	v.Type, v.OccurredAt = body.Text("event"), ParseTime(generated)
	v.Tenant, v.Entity = data.Text("accountId"), data.Text("envelopeId")
	if v.Entity == "" || generated == "" {
		v.Key = keyWithout(v.Entity, r.Body, "retryCount")
		return v, nil
	}
	recipient := data.Text("recipientId")
	v.Key = BodyKey(v.Entity, nil, v.Type, recipient, generated, body.Text("configurationId"), v.Tenant, data.Text("userId"))
	v.Object, v.Version = Join("/", v.Entity, recipient), VersionAt(v.OccurredAt)
	return v, nil
}
