package verifiers

import "crypto/sha1"

func init() {
	Register(Provider{
		Name:    "vercel",
		Headers: []string{"X-Vercel-Signature"},
		New: HMAC{Header: "X-Vercel-Signature", Hash: sha1.New, Identify: Paths{
			ID: []string{"id"}, Type: []string{"type"}, Time: []string{"createdAt"},
			Tenant: []string{"payload.team.id", "payload.user.id"},
			Entity: []string{"payload.deployment.id", "payload.project.id", "payload.configuration.id"},
			Object: []string{"payload.deployment.id"},
		}.Identify}.New,
		NeverSkipped: []string{"deployment.check*", "deployment.integration.*"},
		Doc:          Doc{Secret: "the webhook's secret, or an integration's client secret", Key: "`id`"},
		Sample: Sample{
			ID: "uev_100000000001", Type: "deployment.succeeded",
			Body: `{"id":"<id>","type":"<type>","createdAt":<millis>,"payload":{"team":{"id":"team_sample"},"project":{"id":"prj_sample"},` +
				`"deployment":{"id":"dpl_sample","name":"shop","url":"shop.example.com"},"target":"production"}}`,
		},
	})
}
