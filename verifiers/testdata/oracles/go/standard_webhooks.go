package main

import (
	"strconv"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

func init() {
	adapters["standard_webhooks"] = adapter{
		verify: func(c call) error {
			webhook, err := standardwebhooks.NewWebhook(c.Secret)
			if err != nil {
				return err
			}
			return webhook.Verify([]byte(c.Body), c.request().Header)
		},
		sign: func(c call) (map[string]string, error) {
			webhook, err := standardwebhooks.NewWebhook(c.Secret)
			if err != nil {
				return nil, err
			}
			signature, err := webhook.Sign(c.Headers["webhook-id"], time.Unix(c.Now, 0), []byte(c.Body))
			return map[string]string{"webhook-timestamp": strconv.FormatInt(c.Now, 10), "webhook-signature": signature}, err
		},
	}
}
