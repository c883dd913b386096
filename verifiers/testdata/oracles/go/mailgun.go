package main

import (
	"encoding/json"
	"errors"

	"github.com/mailgun/mailgun-go/v4"
)

func init() {
	adapters["mailgun"] = adapter{verify: func(c call) error {
		var payload mailgun.WebhookPayload
		if err := json.Unmarshal([]byte(c.Body), &payload); err != nil {
			return err
		}
		sdk := mailgun.NewMailgun("unused", "unused")
		sdk.SetWebhookSigningKey(c.Secret)
		if verified, err := sdk.VerifyWebhookSignature(payload.Signature); !verified {
			return errors.Join(errors.New("not valid"), err)
		}
		return nil
	}}
}
