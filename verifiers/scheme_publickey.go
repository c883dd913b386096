package verifiers

import (
	"context"
	"fmt"
)

// timedPublicKey describes a provider that signs a time and then the body with a
// private key. We cannot sign as it, so the app gets the original signature.
type timedPublicKey struct {
	header, timestampHeader string
	encoding                Encoding
	// parseKey turns a secret into the check of a signature by that key.
	parseKey func(secret string) (signatureCheck, error)
	identify IdentifyFunc
}

type signatureCheck func(timestamp string, body, signature []byte) bool

type timedPublicKeyVerifier struct {
	scheme    timedPublicKey
	checks    []signatureCheck
	timestamp Timestamp
}

func (s timedPublicKey) New(c Config) (Verifier, error) {
	if len(c.Secrets) == 0 {
		return nil, errNoSecret
	}
	v := &timedPublicKeyVerifier{scheme: s, timestamp: Timestamp{Tolerance: c.Tolerance}}
	for i, secret := range c.Secrets {
		check, err := s.parseKey(secret)
		if err != nil {
			return nil, fmt.Errorf("secret %d: %w", i+1, err)
		}
		v.checks = append(v.checks, check)
	}
	return v, nil
}

func (v *timedPublicKeyVerifier) Verify(_ context.Context, r *Request) (Verdict, error) {
	s := &v.scheme
	if r.Header.Get(s.header) == "" {
		return Verdict{}, missing(s.header)
	}
	signature := s.encoding.Decode(r.Header.Get(s.header))
	if signature == nil {
		return Verdict{}, Refuse(Malformed, "%s is not %s", s.header, s.encoding)
	}
	timestamp := r.Header.Get(s.timestampHeader)
	signedAt := ParseTime(timestamp)
	if signedAt.IsZero() || !UnixSeconds.thenBody(r, timestamp) {
		return Verdict{}, Refuse(Malformed, "%s holds no readable timestamp", s.timestampHeader)
	}
	for _, check := range v.checks {
		if !check(timestamp, r.Body, signature) {
			continue
		}
		if err := v.timestamp.Check(signedAt, r.Now); err != nil {
			return Verdict{}, err
		}
		return s.identify(r)
	}
	return Verdict{}, mismatch(s.header, "the public key is not this endpoint's, or something on the way changed the request")
}
