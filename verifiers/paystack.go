package verifiers

import "crypto/sha512"

func init() {
	// data.id names the object, not the event, so the key is the body's hash.
	paths := Paths{Type: []string{"event"}, Entity: []string{"data.reference", "data.subscription_code", "data.id"}}
	Register(Provider{
		Name:    "paystack",
		Headers: []string{"X-Paystack-Signature"},
		New:     HMAC{Header: "X-Paystack-Signature", Hash: sha512.New, Identify: paths.Identify}.New,
		Doc:     Doc{Secret: "the API secret key, `sk_…`", Key: "the body"},
		Sample: Sample{
			ID: "ref_100000000001", Type: "charge.success",
			Body: `{"event":"<type>","data":{"id":302961,"status":"success","reference":"<id>","amount":500000,"currency":"NGN","paid_at":"<time>"}}`,
		},
	})
}
