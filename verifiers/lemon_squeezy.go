package verifiers

func init() {
	Register(Provider{
		Name:    "lemon_squeezy",
		Headers: []string{"X-Signature"},
		New:     HMAC{Header: "X-Signature", Identify: identifyLemonSqueezy}.New,
		Doc: Doc{
			Secret: "the webhook's signing secret", Key: "the body",
			Note: "It retries for under three minutes. Resend from its dashboard whatever came while Caddy was down for longer.",
		},
		Sample: Sample{
			ID: "690a11c4-f2fc-41f6-a7f1-100000000001", Type: "subscription_updated", Header: map[string]string{"X-Event-Name": "<type>"},
			Body: `{"meta":{"test_mode":true,"event_name":"<type>","webhook_id":"<id>"},"data":{"type":"subscriptions","id":"501",` +
				`"attributes":{"store_id":11,"customer_id":301,"status":"active","updated_at":"<time>"}}}`,
		},
	})
}

func identifyLemonSqueezy(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	attributes := body.At("data.attributes")
	v.Key, v.Type = BodyKey("", r.Body), body.Text("meta.event_name")
	v.Tenant, v.OccurredAt = attributes.Text("store_id"), attributes.Time("updated_at")
	v.Object, v.Version = Scoped(body.Text("data.type"), body.Text("data.id")), VersionAt(v.OccurredAt)
	// An order, its subscription and its licence key arrive together.
	if v.Entity = Scoped("customers", attributes.Text("customer_id")); v.Entity == "" {
		v.Entity = v.Object
	}
	return v, nil
}
