package verifiers

import (
	"net/url"
	"strings"
)

func init() {
	Register(Provider{
		Name:    "jira",
		Headers: []string{"X-Hub-Signature"},
		New:     HMAC{Header: "X-Hub-Signature", Prefix: "sha256=", Identify: identifyJira}.New,
		Doc: Doc{
			Secret: "the admin webhook's secret",
			Key:    "`X-Atlassian-Webhook-Identifier` and the body",
			Vector: true,
			Note:   "Webhooks of Connect and OAuth apps carry a JWT in place of a signature, and are refused.",
		},
		Sample: Sample{
			ID: "100000000001", Type: "jira:issue_updated", Header: map[string]string{"X-Atlassian-Webhook-Identifier": "<id>"},
			Body: `{"timestamp":<millis>,"webhookEvent":"<type>","issue":{"id":"10002","key":"SHOP-7",` +
				`"self":"https://example.atlassian.net/rest/api/2/10002","fields":{"summary":"Sample issue"}}}`,
		},
	})
}

func identifyJira(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	v.Key = BodyKey(r.Header.Get("X-Atlassian-Webhook-Identifier"), r.Body)
	v.Type, v.OccurredAt = body.Text("webhookEvent"), body.Time("timestamp")
	// Ids are unique only within a site.
	if self, err := url.Parse(body.Text("issue.self", "worklog.self")); err == nil {
		v.Tenant = self.Host
	}
	v.Entity = Scoped(v.Tenant, body.Text("issue.id", "worklog.issueId"))
	if strings.HasPrefix(v.Type, "jira:issue_") {
		v.Object, v.Version, v.Deleted = v.Entity, VersionAt(v.OccurredAt), v.Type == "jira:issue_deleted"
	}
	return v, nil
}
