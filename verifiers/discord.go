package verifiers

import (
	"crypto/ed25519"
	"errors"
	"net/http"
	"slices"
	"strings"
)

func init() {
	Register(Provider{
		Name: "discord",
		// Discord sends bad signatures on purpose, and removes a URL that answers them otherwise.
		RefusalStatus: http.StatusUnauthorized,
		Headers:       []string{"X-Signature-Ed25519"},
		New: timedPublicKey{
			header: "X-Signature-Ed25519", timestampHeader: "X-Signature-Timestamp",
			parseKey: parseDiscordKey, identify: identifyDiscord,
		}.New,
		Doc: Doc{
			Secret:  "the application's public key",
			Key:     "the body",
			Signing: SignedByProvider,
			SDK:     "npm `discord-interactions`",
			Note: "Interactions are passed straight to the app, whose answer goes back to Discord. " +
				"Events keep their original signature, so the app must not refuse an old `X-Signature-Timestamp`.",
		},
		Sample: Sample{
			ID: "1234100000000001", Type: "ENTITLEMENT_CREATE",
			Body: `{"version":1,"application_id":"1234560123453231555","type":1,"event":{"type":"<type>","timestamp":"<time>",` +
				`"data":{"id":"<id>","sku_id":"1234567890123456789","user_id":"1100000000000000001","consumed":false,"deleted":false}}}`,
		},
	})
}

func parseDiscordKey(secret string) (signatureCheck, error) {
	key := Hex.Decode(secret)
	if len(key) != ed25519.PublicKeySize {
		return nil, errors.New("it is not 64 hex digits: use the application's public key, not its token or client secret")
	}
	return func(timestamp string, body, signature []byte) bool {
		return len(signature) == ed25519.SignatureSize && ed25519.Verify(key, slices.Concat([]byte(timestamp), body), signature)
	}, nil
}

var (
	discordEventReply = &Reply{Status: http.StatusNoContent, Header: http.Header{"Content-Type": {"application/json"}}}
	discordPong       = jsonReply(`{"type":1}`)
)

// identifyDiscord serves both of an application's URLs. Type 1 is an event on
// one and a ping on the other, and only an event has an "event".
func identifyDiscord(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	inner, kind := body.At("event"), body.Text("type")
	switch {
	case inner.Exists():
	case kind == "0":
		return answerWith(discordEventReply), nil
	case kind == "1":
		return answerWith(discordPong), nil
	default:
		v.Action, v.Key.EventID, v.Type = Proxy, body.Text("id"), Join(".", "interaction", kind)
		return v, nil
	}
	data := inner.At("data")
	v.Reply, v.Key = discordEventReply, BodyKey("", r.Body)
	v.Type, v.OccurredAt = inner.Text("type"), inner.Time("timestamp")
	v.Tenant = data.Text("guild_id", "guild.id")
	v.Entity = data.Text("user_id", "user.id", "channel_id", "guild_id")
	if strings.HasPrefix(v.Type, "ENTITLEMENT_") {
		v.Object, v.Version = Scoped("entitlement", data.Text("id")), VersionAt(v.OccurredAt)
		v.Deleted = v.Type == "ENTITLEMENT_DELETE"
	}
	return v, nil
}
