package verifiers

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// Token describes a request that carries the secret itself. Its New method is
// a [Provider.New], and gives a [Signer] and [Redactor].
type Token struct {
	// Header holds the secret. Or else the parameter Query of the URL does.
	Header, Query string
	// Scheme is a word before the secret, as "Bearer" is, in any letter case.
	// With "Basic" the secret is USER:PASSWORD, and travels in base64.
	Scheme   string
	Identify IdentifyFunc
}

// TokenVerifier is a [Token] with its secrets.
type TokenVerifier struct {
	scheme  Token
	secrets []tokenSecret
}

type tokenSecret struct {
	id uint32
	// credential is the secret as it travels.
	credential string
	// digest is compared in the credential's place, so as not to give away its length.
	digest [32]byte
}

// redacted takes a credential's place in a stored request, which shows where to
// put it back.
const redacted = "REDACTED"

const basicScheme = "Basic"

// New implements [Provider.New].
func (s Token) New(c Config) (Verifier, error) {
	v, err := s.Build(c)
	if err != nil {
		return nil, err
	}
	return v, nil
}

// Build is [Token.New] for a provider that embeds the result.
func (s Token) Build(c Config) (*TokenVerifier, error) {
	if len(c.Secrets) == 0 {
		return nil, errNoSecret
	}
	s.Header = http.CanonicalHeaderKey(s.Header)
	v := &TokenVerifier{scheme: s}
	for _, secret := range c.Secrets {
		if secret == redacted || strings.ContainsAny(secret, "\r\n\x00") {
			return nil, errors.New("the secret cannot travel in a request: choose one line of random text")
		}
		credential := withoutScheme(s.Scheme, secret)
		if strings.EqualFold(s.Scheme, basicScheme) && credential == secret {
			credential = base64.StdEncoding.EncodeToString([]byte(secret))
		}
		v.secrets = append(v.secrets, tokenSecret{SecretID(secret), credential, event.Digest(credential)})
	}
	return v, nil
}

// withoutScheme takes a word such as "Bearer" off the front of a credential.
func withoutScheme(scheme, value string) string {
	if word, rest, ok := strings.Cut(value, " "); ok && strings.EqualFold(word, scheme) {
		return strings.TrimSpace(rest)
	}
	return value
}

func (v *TokenVerifier) credential(r *Request) string {
	if v.scheme.Header == "" {
		return r.URL.Query().Get(v.scheme.Query)
	}
	return withoutScheme(v.scheme.Scheme, r.Header.Get(v.scheme.Header))
}

// Carries reports whether the request has a credential, or had one redacted.
func (v *TokenVerifier) Carries(r *Request) bool { return v.credential(r) != "" }

// Verify implements [Verifier].
func (v *TokenVerifier) Verify(_ context.Context, r *Request) (Verdict, error) {
	credential := v.credential(r)
	if credential == "" && v.scheme.Header == "" {
		return Verdict{}, Refuse(NoSignature, "the URL has no %s parameter: add it to the URL that the provider calls", v.scheme.Query)
	}
	if credential == "" {
		return Verdict{}, missing(v.scheme.Header)
	}
	digest := event.Digest(credential)
	for _, secret := range v.secrets {
		if subtle.ConstantTimeCompare(digest[:], secret.digest[:]) == 1 || proves(r.Proof, secret.credential) {
			return identify(v.scheme.Identify, r, secret.id)
		}
	}
	hint := "the secret is not the one set at the provider"
	if strings.EqualFold(v.scheme.Scheme, basicScheme) {
		hint = "the secret has to be USER:PASSWORD, as set at the provider"
	}
	return Verdict{}, mismatch(v.scheme.Header+v.scheme.Query, hint)
}

// Redact implements [Redactor].
func (v *TokenVerifier) Redact(r *Request) (proof string) {
	credential := v.credential(r)
	if credential == "" {
		// A later line or parameter of the same name may still hold the secret.
		v.put(r, "")
		return ""
	}
	v.put(r, redacted)
	if credential == redacted {
		return r.Proof
	}
	return proofOf(rand.Text(), credential)
}

// Sign implements [Signer].
func (v *TokenVerifier) Sign(r *Request, secretID uint32) error {
	i := max(0, slices.IndexFunc(v.secrets, func(secret tokenSecret) bool { return secret.id == secretID }))
	v.put(r, strings.TrimSpace(v.scheme.Scheme+" "+v.secrets[i].credential))
	return nil
}

// put sets the credential, or removes it if value is empty.
func (v *TokenVerifier) put(r *Request, value string) {
	switch {
	case v.scheme.Header == "":
		r.URL.RawQuery = setParameter(r.URL.RawQuery, v.scheme.Query, value)
	case value == "":
		r.Header.Del(v.scheme.Header)
	default:
		r.Header.Set(v.scheme.Header, value)
	}
}

// HeaderNames implements [HeaderNamer].
func (v *TokenVerifier) HeaderNames() []string { return strings.Fields(v.scheme.Header) }

// setParameter replaces a parameter, or removes it if value is empty. Unlike
// [url.Values], it leaves the order and spelling of the others alone.
func setParameter(query, name, value string) string {
	var pairs []string
	pending := value != ""
	pair := url.QueryEscape(name) + "=" + url.QueryEscape(value)
	for old := range strings.SplitSeq(query, "&") {
		escaped, _, _ := strings.Cut(old, "=")
		if oldName, _ := url.QueryUnescape(escaped); oldName != name && query != "" {
			pairs = append(pairs, old)
		} else if pending {
			pairs, pending = append(pairs, pair), false
		}
	}
	if pending {
		pairs = append(pairs, pair)
	}
	return strings.Join(pairs, "&")
}

func proofOf(salt, credential string) string {
	digest := event.Digest(salt, credential)
	return salt + ":" + hex.EncodeToString(digest[:])
}

func proves(proof, credential string) bool {
	salt, _, ok := strings.Cut(proof, ":")
	return ok && subtle.ConstantTimeCompare([]byte(proof), []byte(proofOf(salt, credential))) == 1
}
