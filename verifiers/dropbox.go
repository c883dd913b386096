package verifiers

import "net/http"

func init() {
	Register(Provider{
		Name:    "dropbox",
		Methods: []string{http.MethodPost, http.MethodGet},
		Headers: []string{"X-Dropbox-Signature"},
		New:     withScreen(HMAC{Header: "X-Dropbox-Signature", Identify: identifyDropbox}, answerDropboxChallenge),
		Doc:     Doc{Secret: "the app secret", Key: "nothing: each change to an account has the same body"},
		Sample: Sample{
			ID: "dbid:AASAMPLE100000000001", Type: "list_folder",
			Body: `{"list_folder": {"accounts": ["<id>"]}, "delta": {"users": [12345678]}}`,
		},
	})
}

func answerDropboxChallenge(r *Request) (*Reply, error) {
	if r.Method != http.MethodGet {
		return nil, nil
	}
	challenge := r.URL.Query().Get("challenge")
	if challenge == "" {
		return nil, Refuse(NoSignature, "the request is a GET, but has no challenge from Dropbox")
	}
	return TextReply(challenge), nil
}

func identifyDropbox(r *Request) (v Verdict, _ error) {
	v.Type = "list_folder"
	// Two handlers at once would race on the account's cursor.
	if accounts := ParseJSON(r.Body).At("list_folder.accounts"); accounts.Text("#") == "1" {
		v.Entity = accounts.Text("0")
	}
	return v, nil
}
