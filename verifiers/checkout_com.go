package verifiers

func init() {
	paths := Paths{ID: []string{"id"}, Type: []string{"type"}, Entity: []string{"data.payment_id", "data.id"}, Time: []string{"created_on"}}
	Register(Provider{
		Name:    "checkout_com",
		Headers: []string{"Cko-Signature"},
		Options: []Option{authorizationOption},
		New:     withAuthorization("", HMAC{Header: "Cko-Signature", Identify: paths.Identify}.New),
		Doc: Doc{
			Secret: "the webhook's signature key", Key: "`id`",
			Note: "If the webhook has an authorization header key, add it as `authorization`, which checks that header and keeps it out of the store.",
		},
		Sample: Sample{
			ID: "evt_100000000001", Type: "payment_captured",
			Body: `{"id":"<id>","type":"<type>","version":"1.0.29","created_on":"<time>","data":{"id":"pay_sample","amount":2000,"currency":"GBP"}}`,
		},
	})
}
