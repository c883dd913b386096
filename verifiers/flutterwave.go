package verifiers

func init() {
	Register(Provider{
		Name:    "flutterwave",
		Headers: []string{"Flutterwave-Signature", "Verif-Hash"},
		New: Either(
			HMAC{Header: "Flutterwave-Signature", Encoding: Base64, Identify: identifyFlutterwave},
			// Version 3 sends the secret itself.
			Token{Header: "Verif-Hash", Identify: identifyFlutterwave},
		),
		Doc: Doc{Secret: "the secret hash", Key: "the body"},
		Sample: Sample{
			ID: "wbk_100000000001", Type: "charge.completed",
			Body: `{"data":{"id":"chg_sample","amount":2500,"currency":"KES","status":"succeeded"},"id":"<id>","timestamp":<millis>,"type":"<type>"}`,
		},
	})
}

// identifyFlutterwave does not rely on the id alone, which is not promised to be an event's own.
func identifyFlutterwave(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	v.Key, v.Type = BodyKey(body.Text("webhook_id", "id"), r.Body), body.Text("type", "event")
	v.Entity, v.OccurredAt = body.Text("data.id"), body.Time("timestamp")
	return v, nil
}
