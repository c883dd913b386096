package verifiers

import (
	"context"
	"net/http"
)

// screenFunc looks at a request before its signature is checked. It returns the
// answer to an unsigned handshake, a refusal, or neither. It can let nothing in.
type screenFunc func(r *Request) (*Reply, error)

type screened struct {
	*HMACVerifier
	screen screenFunc
}

// withScreen returns the [Provider.New] of a scheme whose sender also makes unsigned requests.
func withScreen(scheme HMAC, screen screenFunc) func(Config) (Verifier, error) {
	return extend(scheme, func(v *HMACVerifier, _ Config) Verifier { return screened{v, screen} })
}

func (s screened) Verify(ctx context.Context, r *Request) (Verdict, error) {
	reply, err := s.screen(r)
	switch {
	case err != nil:
		return Verdict{}, err
	case reply != nil:
		return answerWith(reply), nil
	}
	return s.HMACVerifier.Verify(ctx, r)
}

// answerWith is the verdict on a handshake.
func answerWith(reply *Reply) Verdict { return Verdict{Action: Answer, Reply: reply} }

// TextReply returns a 200 with a body that no browser will take for a page.
func TextReply(text string) *Reply {
	return &Reply{Status: http.StatusOK, Body: []byte(text), Header: http.Header{
		"Content-Type": {"text/plain; charset=utf-8"}, "X-Content-Type-Options": {"nosniff"},
	}}
}

func jsonReply(body string) *Reply {
	return &Reply{Status: http.StatusOK, Header: http.Header{"Content-Type": {"application/json"}}, Body: []byte(body)}
}
