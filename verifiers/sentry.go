package verifiers

import "net/http"

func init() {
	Register(Provider{
		Name:    "sentry",
		Methods: []string{http.MethodPost, http.MethodGet},
		Headers: []string{"Sentry-Hook-Signature", "Sentry-App-Signature"},
		New:     newSentry,
		Doc: Doc{
			Secret: "the integration's client secret",
			Key:    "nothing: Sentry sends no id, and two events can have one body",
			Note:   "Requests from a UI component are passed straight to the app, whose answer goes back to Sentry.",
		},
		Sample: Sample{
			ID: "100000000001", Type: "issue.created",
			Header: map[string]string{"Sentry-Hook-Resource": "<kind>", "Sentry-Hook-Timestamp": "<unix>"},
			Body: `{"action":"<action>","installation":{"uuid":"sample-installation"},"actor":{"type":"application","id":"sentry","name":"Sentry"},` +
				`"data":{"issue":{"id":"<id>","title":"Sample error","status":"unresolved"}}}`,
		},
	})
}

type sentry struct{ either }

func newSentry(c Config) (Verifier, error) {
	v, err := Either(
		HMAC{Header: "Sentry-Hook-Signature", Identify: identifySentry},
		HMAC{Header: "Sentry-App-Signature", Identify: func(*Request) (Verdict, error) { return Verdict{Action: Proxy}, nil }},
	)(c)
	if err != nil {
		return nil, err
	}
	return sentry{v.(either)}, nil
}

// Sign also renews the timestamp, which is unsigned but which an app may check.
func (s sentry) Sign(r *Request, secretID uint32) error {
	if r.Header.Get("Sentry-Hook-Timestamp") != "" {
		r.Header.Set("Sentry-Hook-Timestamp", UnixSeconds.Format(r.Now))
	}
	return s.either.Sign(r, secretID)
}

func identifySentry(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	v.Type, v.Tenant = Join(".", r.Header.Get("Sentry-Hook-Resource"), body.Text("action")), body.Text("installation.uuid")
	v.Entity = body.Text("data.issue.id", "data.issue_id", "data.event.issue_id", "data.error.issue_id", "data.installation.uuid")
	return v, nil
}
