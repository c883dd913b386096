package main

import "github.com/PagerDuty/go-pagerduty/webhookv3"

func init() {
	adapters["pagerduty"] = adapter{verify: func(c call) error { return webhookv3.VerifySignature(c.request(), c.Secret) }}
}
