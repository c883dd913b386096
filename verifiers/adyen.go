package verifiers

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

func init() {
	Register(Provider{
		Name:    "adyen",
		Headers: []string{"HmacSignature"},
		Options: []Option{authorizationOption},
		New:     withAuthorization(basicScheme, newAdyen),
		Doc: Doc{
			Secret: "the webhook's HMAC key, in hex", Key: "`pspReference` and the other signed fields; platform webhooks: the body",
			SDK: "npm `@adyen/api-library`", Vector: true,
			Note: "Set the webhook's method to JSON. If it uses basic authentication, add `authorization USER:PASSWORD`, " +
				"which checks that header and keeps it out of the store. Adyen does not sign `eventDate`, `reason` or `additionalData`.",
		},
		Sample: Sample{
			ID: "PSP100000000001", Type: "AUTHORISATION",
			Body: `{"live":"false","notificationItems":[{"NotificationRequestItem":{"additionalData":{"hmacSignature":""},` +
				`"amount":{"currency":"EUR","value":2000},"eventCode":"<type>","eventDate":"<time>","merchantAccountCode":"ExampleShop",` +
				`"merchantReference":"order-1001","paymentMethod":"visa","pspReference":"<id>","success":"true"}}]}`,
		},
	})
}

// adyenVerifier checks standard webhooks, which sign some fields of each item.
// What it embeds checks platform and management webhooks, which sign the body.
type adyenVerifier struct{ *HMACVerifier }

// maxAdyenItems is far above the one item of a JSON webhook.
const maxAdyenItems = 100

var adyenAccepted = TextReply("[accepted]")

func newAdyen(c Config) (Verifier, error) {
	v, err := HMAC{
		Header: "HmacSignature", Encoding: Base64, Keys: Hex.Keys, Identify: identifyAdyenPlatform,
		// Or an item's signed fields would pass as a body.
		Boundaries: func(r *Request, _ string) bool { return opensJSON(r.Body) },
	}.Build(c)
	if err != nil {
		return nil, err
	}
	return adyenVerifier{v}, nil
}

func (v adyenVerifier) Verify(ctx context.Context, r *Request) (verdict Verdict, err error) {
	body := ParseJSON(r.Body)
	items := body.At("notificationItems")
	if v.Carries(r) && !items.Exists() {
		return v.HMACVerifier.Verify(ctx, r)
	}
	if !items.At("0").Exists() {
		return Verdict{}, Refuse(NoSignature, "the request has no HmacSignature header and no notificationItems: is the webhook's method JSON?")
	}
	count, secretID := 0, uint32(0)
	for wrapper := range items.Items() {
		if count++; count > maxAdyenItems {
			return Verdict{}, Refuse(Malformed, "the request has more than %d notificationItems", maxAdyenItems)
		}
		if secretID, err = v.checkItem(wrapper); err != nil {
			return Verdict{}, err
		}
	}
	if count == 0 || !json.Valid(r.Body) || !body.Unambiguous() {
		return Verdict{}, errAdyenAmbiguous
	}
	verdict = Verdict{Facts: Batch(r.Body, items.Items(), adyenFacts), Reply: adyenAccepted}
	verdict.SecretID = secretID
	return verdict, nil
}

var errAdyenAmbiguous = Refuse(Malformed, "the body is not JSON or repeats a field, so the app might not read what was signed")

func (v adyenVerifier) checkItem(wrapper JSON) (secretID uint32, _ error) {
	item := wrapper.At("NotificationRequestItem")
	signature := item.Text("additionalData.hmacSignature")
	if signature == "" {
		return 0, Refuse(NoSignature, "an item has no hmacSignature: generate an HMAC key in the webhook's settings")
	}
	secretID, ok := v.Keyring.Match(Message{[]byte(adyenSigned(item))}, Base64.Decode(signature))
	if !ok {
		return 0, mismatch("an item's hmacSignature", "each webhook has its own HMAC key, and the old one is used for a while after a change")
	}
	if !wrapper.Unambiguous() || !item.Unambiguous() || !item.At("amount").Unambiguous() {
		return 0, errAdyenAmbiguous
	}
	// A field that is an object or an array would be signed as if it were absent.
	if slices.ContainsFunc(adyenSignedFields, func(field string) bool { return item.At(field).isContainer() }) {
		return 0, errAdyenAmbiguous
	}
	if !adyenDivided(item) {
		return 0, errBoundary
	}
	return secretID, nil
}

// adyenDivided reports whether the colons between the signed fields are where
// Adyen put them. They are not escaped, so only one field may have its own: the
// merchant's reference, or a report's file name. Nor may the fields spell a
// platform webhook's body, which one key may sign too.
func adyenDivided(item JSON) bool {
	free := "merchantReference"
	if item.Text("eventCode") == "REPORT_AVAILABLE" && !strings.Contains(item.Text(free), ":") {
		free = "pspReference"
	}
	return !opensJSON([]byte(item.Text("pspReference"))) && !slices.ContainsFunc(adyenSignedFields, func(field string) bool {
		return field != free && strings.Contains(item.At(field).view(), ":")
	})
}

var adyenSignedFields = []string{
	"pspReference", "originalReference", "merchantAccountCode", "merchantReference",
	"amount.value", "amount.currency", "eventCode", "success",
}

func adyenSigned(item JSON) string {
	values := make([]string, len(adyenSignedFields))
	for i, field := range adyenSignedFields {
		values[i] = item.At(field).view()
	}
	return strings.Join(values, ":")
}

// Sign rewrites an item's signature only if its key is gone, so that the app
// otherwise gets the very bytes that came.
func (v adyenVerifier) Sign(r *Request, secretID uint32) error {
	if !ParseJSON(r.Body).At("notificationItems").Exists() {
		return v.HMACVerifier.Sign(r, secretID)
	}
	for i := range maxAdyenItems {
		item := ParseJSON(r.Body).At("notificationItems." + strconv.Itoa(i) + ".NotificationRequestItem")
		if !item.Exists() {
			break
		}
		old := item.At("additionalData.hmacSignature")
		if !old.Exists() {
			return errors.New("each item needs an additionalData.hmacSignature to replace, even an empty one")
		}
		if signature := Base64.Encode(v.Keyring.Sum(Message{[]byte(adyenSigned(item))}, secretID)); signature != old.view() {
			r.Body = old.Splice(r.Body, []byte(strconv.Quote(signature)))
		}
	}
	return nil
}

// adyenOperations each have a pspReference of their own, so two that agree are
// copies whatever their dates. Other events, as in a dispute, may happen twice.
var adyenOperations = []string{
	"AUTHORISATION", "AUTHORISATION_ADJUSTMENT", "CANCELLATION", "CANCEL_OR_REFUND", "CAPTURE", "REFUND", "TECHNICAL_CANCEL",
}

func adyenFacts(wrapper JSON) event.Facts {
	item := wrapper.At("NotificationRequestItem")
	facts := event.Facts{
		Type: item.Text("eventCode"), Entity: item.Text("originalReference", "pspReference"),
		Tenant: item.Text("merchantAccountCode"), OccurredAt: item.Time("eventDate"),
	}
	date := item.Text("eventDate")
	if slices.Contains(adyenOperations, facts.Type) {
		date = ""
	}
	facts.Key = BodyKey(item.Text("pspReference"), []byte(adyenSigned(item)), date)
	return facts
}

func identifyAdyenPlatform(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	v.Key, v.Type, v.Reply = BodyKey("", r.Body), body.Text("type"), adyenAccepted
	v.Entity = body.Text("data.id", "data.accountHolder.id", "data.balanceAccount.id", "data.merchantId")
	v.OccurredAt = body.Time("timestamp", "createdAt")
	// A relayed authorisation or authentication waits for the app's decision.
	if strings.HasSuffix(v.Type, ".relayed") {
		v.Action, v.Reply = Proxy, nil
	}
	return v, nil
}
