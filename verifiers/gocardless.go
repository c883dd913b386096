package verifiers

import (
	"strings"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

func init() {
	Register(Provider{
		Name:    "gocardless",
		Headers: []string{"Webhook-Signature"},
		New: HMAC{Header: "Webhook-Signature", Identify: func(r *Request) (Verdict, error) {
			return Verdict{Facts: Batch(r.Body, ParseJSON(r.Body).At("events").Items(), goCardlessFacts)}, nil
		}}.New,
		Doc: Doc{Secret: "the endpoint's secret", Key: "every `events[].id`", SDK: "npm `gocardless-nodejs`", Vector: true},
		Sample: Sample{
			ID: "EV100000000001", Type: "payments.confirmed",
			Body: `{"events":[{"id":"<id>","created_at":"<time>","resource_type":"<kind>","action":"<action>",` +
				`"links":{"payment":"PM0001"},"details":{"origin":"gocardless"},"metadata":{}}],"meta":{"webhook_id":"WB0001"}}`,
		},
	})
}

func goCardlessFacts(item JSON) event.Facts {
	resources := item.Text("resource_type")
	facts := event.Facts{
		Key: event.Key{EventID: item.Text("id")}, Type: Join(".", resources, item.Text("action")),
		Tenant: item.Text("links.organisation"), OccurredAt: item.Time("created_at"),
	}
	for name, link := range item.At("links").Members() {
		if name == strings.TrimSuffix(resources, "s") {
			facts.Entity = link.String()
		}
	}
	return facts
}
