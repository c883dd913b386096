package verifiers

func init() {
	Register(Provider{
		Name:    "line",
		Headers: []string{"X-Line-Signature"},
		New:     HMAC{Header: "X-Line-Signature", Encoding: Base64, Identify: identifyLINE}.New,
		Doc: Doc{
			Secret: "the channel secret",
			Key:    "every `webhookEventId` of the batch",
			SDK:    "npm `@line/bot-sdk`",
			Vector: true,
			Note:   "A `replyToken` lasts a minute. When a late event's reply fails, the app should push the message or drop it, and still answer 2xx.",
		},
		Sample: Sample{
			ID: "01FZ74A0TDDPYR100000000001", Type: "message",
			Body: `{"destination":"Usamplebot","events":[{"type":"<type>","webhookEventId":"<id>","deliveryContext":{"isRedelivery":false},` +
				`"timestamp":<millis>,"mode":"active","source":{"type":"user","userId":"Usampleuser"},"replyToken":"sample",` +
				`"message":{"type":"text","id":"468789577898262530","text":"Hello"}}]}`,
		},
	})
}

var linePaths = Paths{
	ID: []string{"webhookEventId"}, Type: []string{"type"}, Time: []string{"timestamp"},
	Entity: []string{"source.groupId", "source.roomId", "source.userId"},
}

func identifyLINE(r *Request) (v Verdict, _ error) {
	body := ParseJSON(r.Body)
	events := body.At("events")
	if events.Text("#") == "0" {
		return answerWith(TextReply("")), nil
	}
	v.Facts = Batch(r.Body, events.Items(), linePaths.Facts)
	v.Tenant = body.Text("destination")
	v.Key.Variant = Join("/", v.Tenant, v.Key.Variant)
	return v, nil
}
