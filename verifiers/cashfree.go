package verifiers

func init() {
	paths := Paths{Type: []string{"type"}, Entity: []string{"data.order.order_id", "data.refund.order_id"}, Time: []string{"event_time"}}
	Register(Provider{
		Name:    "cashfree",
		Headers: []string{"X-Webhook-Signature"},
		New: HMAC{
			Header: "X-Webhook-Signature", Encoding: Base64,
			Timestamp: Timestamp{Header: "X-Webhook-Timestamp", Format: UnixMillis},
			Signed:    "<timestamp><body>", Boundaries: UnixMillis.thenBody,
			Identify: paths.Identify,
		}.New,
		Doc: Doc{Secret: "the Payment Gateway's client secret", Key: "the body", SDK: "npm `cashfree-pg`"},
		Sample: Sample{
			ID: "100000000001", Type: "PAYMENT_SUCCESS_WEBHOOK", Header: map[string]string{"X-Webhook-Version": "2025-01-01"},
			Body: `{"data":{"order":{"order_id":"order_sample","order_amount":500.00,"order_currency":"INR"},` +
				`"payment":{"cf_payment_id":"<id>","payment_status":"SUCCESS"}},"event_time":"<time>","type":"<type>"}`,
		},
	})
}
