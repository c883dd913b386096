package verifiers

import (
	"crypto/ecdsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/pem"
	"errors"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

const sendGridFamily = "X-Twilio-Email-Event-Webhook-"

func init() {
	Register(Provider{
		Name:    "sendgrid",
		Headers: []string{sendGridFamily + "Signature"},
		New: timedPublicKey{
			header: sendGridFamily + "Signature", timestampHeader: sendGridFamily + "Timestamp", encoding: Base64,
			parseKey: parseSendGridKey, identify: identifySendGrid,
		}.New,
		Doc: Doc{
			Secret:  "the signed event webhook's verification key",
			Key:     "every `sg_event_id` of the batch",
			Signing: SignedByProvider,
			SDK:     "npm `@sendgrid/eventwebhook`",
			Vector:  true,
			Note: "A batch keeps its original signature, so the app must not refuse an old timestamp. " +
				"It is delivered whole: an event that SendGrid repeats in another batch reaches the app again.",
		},
		Sample: Sample{
			ID: "ZGVsaXZlcmVk100000000001", Type: "delivered",
			Body: `[{"email":"buyer@example.com","event":"<type>","sg_event_id":"<id>","sg_message_id":"sample.filter0001","timestamp":<unix>}]` + "\r\n",
		},
	})
}

func parseSendGridKey(secret string) (signatureCheck, error) {
	der := Base64.Decode(secret)
	if block, _ := pem.Decode([]byte(secret)); block != nil {
		der = block.Bytes
	}
	parsed, _ := x509.ParsePKIXPublicKey(der) // Its error would tell a user less than ours.
	key, ok := parsed.(*ecdsa.PublicKey)
	if !ok {
		return nil, errors.New("it is not a public key: use the verification key of the signed event webhook, not an API key")
	}
	return func(timestamp string, body, signature []byte) bool {
		digest := sha256.New()
		digest.Write([]byte(timestamp))
		digest.Write(body)
		return ecdsa.VerifyASN1(key, digest.Sum(nil), signature)
	}, nil
}

var sendGridPaths = Paths{
	ID: []string{"sg_event_id"}, Type: []string{"event"}, Entity: []string{"sg_message_id"}, Time: []string{"timestamp"},
}

func identifySendGrid(r *Request) (Verdict, error) {
	return Verdict{Facts: Batch(r.Body, ParseJSON(r.Body).Items(), func(item JSON) event.Facts {
		facts := sendGridPaths.Facts(item)
		if facts.Key.EventID != "" {
			facts.Key.Variant = Join("/", facts.Type, item.Text("timestamp"))
		}
		return facts
	})}, nil
}
