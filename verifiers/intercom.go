package verifiers

import (
	"crypto/sha1"
	"net/http"
)

func init() {
	Register(Provider{
		Name:    "intercom",
		Methods: []string{http.MethodPost, http.MethodHead},
		Headers: []string{"X-Hub-Signature"},
		New:     withScreen(HMAC{Header: "X-Hub-Signature", Prefix: "sha1=", Hash: sha1.New, Identify: identifyIntercom}, answerIntercomProbe),
		Doc:     Doc{Secret: "the app's client secret", Key: "`id`"},
		Sample: Sample{
			ID: "notif_ccd8a4d0-f965-11e3-a367-100000000001", Type: "contact.user.updated",
			Body: `{"type":"notification_event","app_id":"a86dr8yl","id":"<id>","topic":"<type>","delivery_attempts":1,"created_at":<unix>,` +
				`"data":{"type":"notification_event_data","item":{"type":"contact","id":"5ba682d23d7cf92bef87bfd4","email":"buyer@example.com"}}}`,
		},
	})
}

// answerIntercomProbe answers the unsigned HEAD with which Intercom tries a new URL.
func answerIntercomProbe(r *Request) (*Reply, error) {
	if r.Method != http.MethodHead {
		return nil, nil
	}
	return TextReply(""), nil
}

func identifyIntercom(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	if v.Type = body.Text("topic"); v.Type == "ping" {
		return answerWith(TextReply("")), nil
	}
	v.Key, v.Tenant, v.OccurredAt = SignedKey(body.Text("id"), r.Body), body.Text("app_id"), body.Time("created_at")
	kind := body.Text("data.item.type")
	v.Entity = Scoped(v.Tenant, kind, body.Text("data.item.id"))
	// A conversation comes with only its newest part, so it is no snapshot.
	if kind == "contact" || kind == "company" {
		v.Object, v.Version, v.Deleted = v.Entity, VersionAt(v.OccurredAt), v.Type == kind+".deleted"
	}
	return v, nil
}
