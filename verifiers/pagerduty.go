package verifiers

func init() {
	Register(Provider{
		Name:    "pagerduty",
		Headers: []string{"X-PagerDuty-Signature"},
		New:     HMAC{Header: "X-PagerDuty-Signature", Prefix: "v1=", Separator: ",", Identify: identifyPagerDuty}.New,
		Doc:     Doc{Secret: "the subscription's secret", Key: "`event.id`", SDK: "Go `go-pagerduty`"},
		Sample: Sample{
			ID: "01BZB3A5ZV2F7J100000000001", Type: "incident.triggered",
			Body: `{"event":{"id":"<id>","event_type":"<type>","resource_type":"<kind>","occurred_at":"<time>",` +
				`"data":{"id":"PSAMPLE","type":"incident","status":"triggered","title":"Sample incident"}}}`,
		},
	})
}

func identifyPagerDuty(r *Request) (v Verdict, _ error) {
	inner := ParseJSON(r.Body).At("event")
	v.Key, v.Type, v.OccurredAt = SignedKey(inner.Text("id"), r.Body), inner.Text("event_type"), inner.Time("occurred_at")
	v.Entity = inner.Text("data.incident.id", "data.id")
	// Notes, responders and the like only point to their incident.
	if kind := inner.Text("data.type"); kind == "incident" || kind == "service" {
		v.Object, v.Version, v.Deleted = Scoped(kind, inner.Text("data.id")), VersionAt(v.OccurredAt), v.Type == kind+".deleted"
	}
	return v, nil
}
