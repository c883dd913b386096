package verifiers

func init() {
	Register(Provider{
		Name:    "coinbase_commerce",
		Headers: []string{"X-CC-Webhook-Signature"},
		New: HMAC{Header: "X-CC-Webhook-Signature", Identify: Paths{
			ID: []string{"event.id"}, Type: []string{"event.type"}, Time: []string{"event.created_at"},
			Entity: []string{"event.data.code"}, Object: []string{"event.data.code"},
		}.Identify}.New,
		Doc: Doc{Secret: "the shared secret", Key: "`event.id`", SDK: "npm `coinbase-commerce-node`", Vector: true},
		Sample: Sample{
			ID: "5d1c7a90-3e2b-4c6f-b8a4-100000000001", Type: "charge:confirmed",
			Body: `{"id":1,"attempt_number":1,"event":{"id":"<id>","resource":"event","type":"<type>","api_version":"2018-03-22",` +
				`"created_at":"<time>","data":{"code":"SAMPLE01","name":"Sample","pricing_type":"fixed_price"}}}`,
		},
	})
}
