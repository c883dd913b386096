package verifiers

import (
	"cmp"
	"context"
	"slices"
)

// Scheme is an [HMAC] or a [Token].
type Scheme interface {
	New(Config) (Verifier, error)
}

// carrier is what a [Scheme] builds: it can tell whether a request is signed its way.
type carrier interface {
	Verifier
	Signer
	Carries(*Request) bool
}

// Either returns the [Provider.New] of a provider with several schemes. A
// request passes if one of those that it carries does. All that it carries are
// signed again, or the first if it carries none, as a sample does.
//
// Where one request can carry both, put a [Token] before an [HMAC] whose header
// is a list: the token is then put back as it was, and the list holds every secret.
func Either(schemes ...Scheme) func(Config) (Verifier, error) {
	return func(c Config) (Verifier, error) {
		var choices either
		var tokens []Redactor
		for _, scheme := range schemes {
			v, err := scheme.New(c)
			if err != nil {
				return nil, err
			}
			choices = append(choices, v.(carrier))
			if token, ok := v.(Redactor); ok {
				tokens = append(tokens, token)
			}
		}
		if tokens != nil {
			return eitherWithTokens{choices, tokens}, nil
		}
		return choices, nil
	}
}

type either []carrier

func (e either) Verify(ctx context.Context, r *Request) (Verdict, error) {
	var refusal error
	for _, choice := range e {
		if !choice.Carries(r) {
			continue
		}
		verdict, err := choice.Verify(ctx, r)
		if AsRefusal(err) == nil {
			return verdict, err
		}
		if refusal == nil || AsRefusal(err).Cause == Expired {
			refusal = err
		}
	}
	if refusal == nil {
		return e[0].Verify(ctx, r)
	}
	return Verdict{}, refusal
}

func (e either) Sign(r *Request, secretID uint32) error {
	if !slices.ContainsFunc(e, func(choice carrier) bool { return choice.Carries(r) }) {
		return e[0].Sign(r, secretID)
	}
	return signCarried(e, r, secretID)
}

func signCarried[C carrier](choices []C, r *Request, secretID uint32) error {
	for _, choice := range choices {
		if !choice.Carries(r) {
			continue
		}
		if err := choice.Sign(r, secretID); err != nil {
			return err
		}
	}
	return nil
}

type eitherWithTokens struct {
	either
	tokens []Redactor
}

func (e eitherWithTokens) Redact(r *Request) (proof string) {
	for _, token := range e.tokens {
		proof = cmp.Or(proof, token.Redact(r))
	}
	return proof
}
