package verifiers

func init() {
	Register(Provider{
		Name:    "revenuecat",
		Headers: []string{"Authorization", "X-RevenueCat-Webhook-Signature"},
		Options: []Option{{Name: "signing_secret", Usage: "SECRET", Secret: true}},
		New:     newRevenueCat,
		Doc: Doc{
			Secret: "the whole Authorization header value", Key: "`event.id`", Signing: TokenPutBack,
			Note: "If HMAC signing is on, add `signing_secret`: the signature is then required too, and made afresh.",
		},
		Sample: Sample{
			ID: "CD489E0E-5D52-4E03-966B-100000000001", Type: "RENEWAL",
			Body: `{"api_version":"1.0","event":{"id":"<id>","type":"<type>","app_user_id":"user_sample","product_id":"pro_monthly",` +
				`"event_timestamp_ms":<millis>,"environment":"SANDBOX","store":"APP_STORE"}}`,
		},
	})
}

var revenueCatPaths = Paths{
	ID: []string{"event.id"}, Type: []string{"event.type"}, Time: []string{"event.event_timestamp_ms"},
	Entity: []string{"event.app_user_id", "event.transferred_to.0"},
}

func newRevenueCat(c Config) (Verifier, error) {
	signingSecrets := c.Options["signing_secret"]
	if len(signingSecrets) == 0 {
		return Token{Header: "Authorization", Identify: revenueCatPaths.Identify}.New(c)
	}
	signed, err := HMAC{
		Header: "X-RevenueCat-Webhook-Signature", Prefix: "v1=", Separator: ",", SignOnce: true,
		Timestamp: Timestamp{Prefix: "t="}, Signed: "<timestamp>.<body>", Identify: revenueCatPaths.Identify,
	}.New(Config{Secrets: signingSecrets, Tolerance: c.Tolerance})
	if err != nil {
		return nil, err
	}
	return requireToken(signed, Token{Header: "Authorization"}, c.Secrets)
}
