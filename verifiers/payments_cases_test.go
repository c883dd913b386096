package verifiers

import (
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

func init() {
	addCase("stripe", suiteCase{Tolerance: 5 * time.Minute, Want: event.Facts{
		Key: event.Key{EventID: "evt_100000000001"}, Type: "payment_intent.succeeded",
		Entity: "cus_sample", Object: "payment_intent/pi_sample", Version: 1, OccurredAt: sampleTime,
	}})
	addCase("github", suiteCase{Want: event.Facts{
		Key: event.Key{EventID: "7c1f4e20-9b3a-11f0-8d52-100000000001"}, Type: "issues.opened", Tenant: "4001",
		Entity: "example/shop/7", Object: "4001/issues/3001", Version: 1, OccurredAt: sampleTime,
	}})
	addCase("shopify", suiteCase{Want: event.Facts{
		Key: event.Key{EventID: "b54557e4-bdd9-4b37-8a5f-100000000001"}, Type: "orders/create", Tenant: "example.myshopify.com",
		Entity: "example.myshopify.com/orders/820982911946154508",
		Object: "example.myshopify.com/orders/820982911946154508", Version: 1, OccurredAt: sampleTime,
	}})
	addCase("standard_webhooks", suiteCase{Tolerance: 5 * time.Minute, Want: event.Facts{
		Key: event.Key{EventID: "msg_100000000001"}, Type: "invoice.paid", Entity: "inv_sample", OccurredAt: sampleTime,
	}})
}
