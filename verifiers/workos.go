package verifiers

import (
	"strings"
	"time"
)

func init() {
	Register(Provider{
		Name:    "workos",
		Headers: []string{"WorkOS-Signature"},
		New: HMAC{
			// The Node SDK reads the header by position: the time, then one signature.
			Header: "WorkOS-Signature", Prefix: "v1=", Separator: ", ", SignOnce: true,
			Timestamp: Timestamp{Prefix: "t=", Format: UnixMillis, Tolerance: 3 * time.Minute},
			Signed:    "<timestamp>.<body>",
			Identify:  identifyWorkOS,
		}.New,
		Doc: Doc{
			Secret: "the endpoint's signing secret",
			Key:    "`id`",
			SDK:    "npm `@workos-inc/node`",
			Note:   "Actions are passed straight to the app, whose answer goes back to WorkOS.",
		},
		Sample: Sample{
			ID: "event_01HSAMPLE00ABC100000000001", Type: "user.updated",
			Body: `{"id":"<id>","event":"<type>","data":{"object":"user","id":"user_sample","email":"buyer@example.com","updated_at":"<time>"},"created_at":"<time>"}`,
		},
	})
}

func identifyWorkOS(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	v.Key = SignedKey(body.Text("id"), r.Body)
	if kind := body.Text("object"); strings.HasSuffix(kind, "_action_context") {
		v.Action, v.Type = Proxy, kind
		return v, nil
	}
	data := body.At("data")
	v.Type, v.OccurredAt = body.Text("event"), body.Time("created_at")
	v.Tenant, v.Entity = data.Text("organization_id"), data.Text("user_id", "user.id", "id")
	v.Object, v.Version = data.Text("id"), VersionAt(v.OccurredAt)
	v.Deleted = v.Object != "" && strings.HasSuffix(v.Type, ".deleted")
	return v, nil
}
