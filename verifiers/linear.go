package verifiers

import (
	"cmp"
	"time"
)

func init() {
	Register(Provider{
		Name:    "linear",
		Headers: []string{"Linear-Signature"},
		New:     newLinear,
		Doc: Doc{
			Secret: "the webhook's signing secret",
			Key:    "the body, less its `webhookTimestamp`",
			SDK:    "npm `@linear/sdk`",
			Note:   "Linear's SDK refuses a `webhookTimestamp` that is a minute old, so each attempt has a new one in its body. The event's own time is `createdAt`.",
		},
		Sample: Sample{
			ID: "2174add1-f7c8-44e3-bbf3-100000000001", Type: "Issue.update",
			Header: map[string]string{"Linear-Delivery": "<id>", "Linear-Event": "<kind>"},
			Body: `{"action":"<action>","type":"<kind>","createdAt":"<time>","data":{"id":"<id>","title":"Sample issue","updatedAt":"<time>"},` +
				`"organizationId":"sample-organization","webhookId":"sample-webhook","webhookTimestamp":<millis>}`,
		},
	})
}

const linearSentAt = "webhookTimestamp"

type linear struct{ *HMACVerifier }

func newLinear(c Config) (Verifier, error) {
	timestamp := Timestamp{Tolerance: cmp.Or(c.Tolerance, time.Minute), BothWays: true}
	v, err := HMAC{Header: "Linear-Signature", Identify: func(r *Request) (Verdict, error) {
		body := ParseJSON(r.Body)
		if sentAt := body.Time(linearSentAt); !sentAt.IsZero() {
			if err := timestamp.Check(sentAt, r.Now); err != nil {
				return Verdict{}, err
			}
		}
		return identifyLinear(r, body), nil
	}}.Build(c)
	return linear{v}, err
}

func (l linear) Sign(r *Request, secretID uint32) error {
	now := UnixMillis.Format(r.Now)
	if sentAt := ParseJSON(r.Body).At(linearSentAt); sentAt.Exists() {
		r.Body = sentAt.Splice(r.Body, []byte(now))
	}
	if r.Header.Get("Linear-Timestamp") != "" {
		r.Header.Set("Linear-Timestamp", now)
	}
	return l.HMACVerifier.Sign(r, secretID)
}

// identifyLinear leaves Linear-Delivery out of the key: it is unsigned, and nothing says that a retry keeps it.
func identifyLinear(r *Request, body JSON) (v Verdict) {
	kind, action := body.Text("type"), body.Text("action")
	v.Key, v.Type = keyWithout("", r.Body, linearSentAt), Join(".", kind, action)
	v.Tenant, v.OccurredAt = body.Text("organizationId"), body.Time("createdAt")
	v.Entity = body.Text("data.issueId", "data.id", "agentSession.id")
	v.Object, v.Version = Scoped(kind, body.Text("data.id")), VersionAt(v.OccurredAt)
	v.Deleted = v.Object != "" && action == "remove"
	return v
}
