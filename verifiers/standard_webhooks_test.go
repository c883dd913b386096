package verifiers

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"maps"
	"net/http"
	"net/url"
	"testing"
	"time"
)

func TestPolarTakesBothKeyRules(t *testing.T) {
	s := subjectNamed(t, "polar")
	for secret, keys := range map[string][]string{
		"whsec_c2VjcmV0IGtleQ==":  {"whsec_c2VjcmV0IGtleQ==", "secret key"},
		"whsec_c2VjcmV0IGtleQ":    {"whsec_c2VjcmV0IGtleQ", "secret key"},
		"polar_whs_chosen by me!": {"polar_whs_chosen by me!"},
		"whsec_":                  {"whsec_"},
	} {
		signedWith := func(key string) *Request {
			r := s.unsigned(t, SampleEvent{ID: "id"})
			timestamp := UnixSeconds.Format(r.Now)
			r.Header.Set("Webhook-Timestamp", timestamp)
			r.Header.Set("Webhook-Signature", "v1,"+Base64.Encode(plainHMAC(sha256.New, key, "id."+timestamp+"."+string(r.Body))))
			return r
		}
		for _, key := range keys {
			r := signedWith(key)
			signAgain(t, s.verifier(t, secret), r, mustAccept(t, s.verifier(t, secret), r).SecretID)
			// An app that knows only this rule still passes the attempt.
			mustAccept(t, subjectNamed(t, "standard_webhooks").verifier(t, Base64.Encode([]byte(key))), r)
		}
		mustRefuse(t, s.verifier(t, secret), signedWith(""), WrongSecret)
	}
}

func TestStandardSecrets(t *testing.T) {
	s := subjectNamed(t, "standard_webhooks")
	r := s.sign(t, s.unsigned(t, SampleEvent{}), "whsec_c2VjcmV0IGtleQ==")
	for _, secret := range []string{"c2VjcmV0IGtleQ==", "whsec_c2VjcmV0IGtleQ", "v1,whsec_c2VjcmV0IGtleQ=="} {
		mustAccept(t, s.verifier(t, secret), r)
	}
	for secret, want := range map[string]string{"whsec_": "base64", "my secret!": "base64", "whpk_AAAA": "32 bytes", "whsk_AAAA": "private"} {
		_, err := s.New(Config{Secrets: []string{secret}})
		wantDetail(t, err, want)
	}
}

func TestEveryFamilyThatCameIsSignedAgain(t *testing.T) {
	standard, svix := subjectNamed(t, "openai"), subjectNamed(t, "Clerk")
	r := standard.signed(t, SampleEvent{})
	maps.Copy(r.Header, svix.signed(t, SampleEvent{}).Header)
	verdict := mustAccept(t, svix.verifier(t), r)
	r.Now = r.Now.Add(time.Hour)
	signAgain(t, svix.verifier(t), r, verdict.SecretID)
	for _, other := range []string{"Svix-Signature", "Webhook-Signature"} {
		alone := cloneRequest(r)
		alone.Header.Del(other)
		mustAccept(t, standard.verifier(t), alone)
	}
}

// This is how sign_with uses the scheme.
func TestSigningAnotherProvidersRequestKeepsItsSignature(t *testing.T) {
	standard, svix := subjectNamed(t, "standard_webhooks"), subjectNamed(t, "svix")
	r := svix.signed(t, SampleEvent{})
	r.Header.Set("Webhook-Id", "whi_1")
	standard.sign(t, r, standard.Secrets[1])
	if id := mustAccept(t, standard.verifier(t, standard.Secrets[1]), r).Key.EventID; id != "whi_1" {
		t.Errorf("signed as %s", id)
	}
	mustAccept(t, svix.verifier(t), r)
}

var (
	standardSeed       = bytes.Repeat([]byte{7}, ed25519.SeedSize)
	standardPrivateKey = ed25519.NewKeyFromSeed(standardSeed)
	standardPublicText = "whpk_" + Base64.Encode(standardPrivateKey.Public().(ed25519.PublicKey))
)

func TestStandardPublicKey(t *testing.T) {
	s := subjectNamed(t, "standard_webhooks")
	r := s.unsigned(t, SampleEvent{ID: "id"})
	timestamp := UnixSeconds.Format(r.Now)
	r.Header.Set("Webhook-Timestamp", timestamp)
	r.Header.Set("Webhook-Signature", "v1a,AAAA v1a,"+Base64.Encode(ed25519.Sign(standardPrivateKey, []byte("id."+timestamp+"."+string(r.Body)))))

	alone, mixed := s.verifier(t, standardPublicText), s.verifier(t, s.Secrets[0], standardPublicText)
	if _, signs := alone.(Signer); signs {
		t.Error("a public key claims to sign")
	}
	mustAccept(t, alone, r)
	came := dump(r)
	if signAgain(t, mixed, r, mustAccept(t, mixed, r).SecretID); dump(r) != came {
		t.Error("the sender's own signature was replaced")
	}
	wantDetail(t, new(mustRefuse(t, alone, s.signed(t, SampleEvent{}), WrongSecret)), "whsec_")
	r.Now = r.Now.Add(time.Hour)
	mustRefuse(t, alone, r, Expired)
	r.Body = append(r.Body, ' ')
	mustRefuse(t, mixed, r, WrongSecret)
}

func TestStandardExtensionsAgainstTheSDK(t *testing.T) {
	o := startOracle(t, oracleRuntimes[0].command(t))
	s := subjectNamed(t, "standard_webhooks").withOptions("endpoint_id ep_1")
	sample := SampleEvent{URL: &url.URL{Scheme: "https", Host: "example.com", Path: "/ep_1"}}

	t.Run("v2a", func(t *testing.T) {
		r := s.unsigned(t, sample)
		for name, value := range o.call(t, s.Name, "sign", "whsk_"+Base64.Encode(standardSeed), r).Headers {
			r.Header.Set(name, value)
		}
		mustAccept(t, s.verifier(t, standardPublicText), r)
		wantDetail(t, new(mustRefuse(t, s.withOptions("endpoint_id ep_2").verifier(t, standardPublicText), r, WrongSecret)), "endpoint_id")
	})
	t.Run("challenge", func(t *testing.T) {
		for _, secret := range []string{s.Secrets[0], standardPublicText} {
			r := s.unsigned(t, sample)
			r.Header.Set("Webhook-Challenge", "prove it")
			verdict := mustAccept(t, s.verifier(t, secret), r)
			if verdict.Action != Answer || verdict.Reply.Status != http.StatusNoContent {
				t.Fatalf("got %+v", verdict)
			}
			maps.Copy(r.Header, verdict.Reply.Header)
			if answer := o.call(t, s.Name, "verify", secret, r); answer.Error != "" {
				t.Error(answer.Error)
			}
		}
	})
}

func TestAChallengeSignsNothingForTheAsker(t *testing.T) {
	s := subjectNamed(t, "standard_webhooks")
	r := s.unsigned(t, SampleEvent{ID: "id", Body: []byte("{}")})
	r.Header.Set("Webhook-Timestamp", UnixSeconds.Format(r.Now))
	r.Header.Set("Webhook-Challenge", "id."+UnixSeconds.Format(r.Now)+".{}")
	r.Header.Set("Webhook-Signature", mustAccept(t, s.verifier(t), r).Reply.Header.Get("Webhook-Challenge-Response"))
	r.Header.Del("Webhook-Challenge")
	mustRefuse(t, s.verifier(t), r, WrongSecret)
}
