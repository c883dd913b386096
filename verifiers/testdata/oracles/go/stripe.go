package main

import (
	"time"

	"github.com/stripe/stripe-go/v85/webhook"
)

func init() {
	adapters["stripe"] = adapter{
		verify: func(c call) error {
			return webhook.ValidatePayload([]byte(c.Body), c.Headers["stripe-signature"], c.Secret)
		},
		sign: func(c call) (map[string]string, error) {
			signed := webhook.GenerateTestSignedPayload(&webhook.UnsignedPayload{
				Payload: []byte(c.Body), Secret: c.Secret, Timestamp: time.Unix(c.Now, 0),
			})
			return map[string]string{"stripe-signature": signed.Header}, nil
		},
	}
}
