package verifiers

import (
	"net/http"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

func init() {
	Register(Provider{
		Name:          "xero",
		RefusalStatus: http.StatusUnauthorized,
		Headers:       []string{"X-Xero-Signature"},
		New:           HMAC{Header: "X-Xero-Signature", Encoding: Base64, Identify: identifyXero}.New,
		Doc:           Doc{Secret: "the webhook key", Key: "the sequence, and every event's tenant, resource, type and time"},
		Sample: Sample{
			ID: "8c2e4b1a-6f3d-4e59-a7b0-100000000001", Type: "INVOICE.UPDATE",
			Body: `{"events":[{"resourceId":"<id>","eventDateUtc":"<time>","eventType":"<action>","eventCategory":"<kind>",` +
				`"tenantId":"c2cc9b6e-9458-4c7d-93cc-f02b81b0594f","tenantType":"ORGANISATION"}],` +
				`"firstEventSequence":1,"lastEventSequence":1,"entropy":"SAMPLEENTROPY"}`,
		},
	})
}

func identifyXero(r *Request) (Verdict, error) {
	// Xero counts an answer with a body as a failure.
	empty := &Reply{Status: http.StatusOK}
	body := ParseJSON(r.Body)
	events := body.At("events")
	// Its "intent to receive" check is a batch with no events.
	if events.Text("#") == "0" {
		return answerWith(empty), nil
	}
	facts := Batch(r.Body, events.Items(), xeroFacts)
	// Only its sequence tells apart two changes to a resource that have one time.
	facts.Key.Variant = Join(" ", facts.Key.Variant, body.Text("firstEventSequence"))
	return Verdict{Facts: facts, Reply: empty}, nil
}

func xeroFacts(item JSON) event.Facts {
	facts := event.Facts{
		Type:   Join(".", item.Text("eventCategory"), item.Text("eventType")),
		Entity: item.Text("resourceId"), Tenant: item.Text("tenantId"), OccurredAt: item.Time("eventDateUtc"),
	}
	if facts.Entity != "" && !facts.OccurredAt.IsZero() {
		facts.Key.Variant = Join(" ", facts.Tenant, facts.Entity, facts.Type, item.Text("eventDateUtc"))
	}
	return facts
}
