package verifiers

func init() {
	Register(Provider{
		Name:    "typeform",
		Headers: []string{"Typeform-Signature"},
		New: HMAC{Header: "Typeform-Signature", Prefix: "sha256=", Encoding: Base64, Identify: Paths{
			ID: []string{"event_id"}, Type: []string{"event_type"}, Time: []string{"form_response.submitted_at"},
			Entity: []string{"form_response.token"}, Tenant: []string{"form_response.form_id"},
		}.Identify}.New,
		Doc: Doc{Secret: "the webhook's secret", Key: "`event_id`"},
		Sample: Sample{
			ID: "01HSAMPLE00ABC100000000001", Type: "form_response",
			Body: `{"event_id":"<id>","event_type":"<type>","form_response":{"form_id":"lT4Z3j","token":"sampletoken","submitted_at":"<time>",` +
				`"answers":[{"type":"email","email":"buyer@example.com","field":{"id":"SMEUb7VJz92Q","type":"email"}}]}}` + "\n",
		},
	})
}
