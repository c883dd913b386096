package verifiers

import (
	"slices"
	"strings"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

const telegramHeader = "X-Telegram-Bot-Api-Secret-Token"

func init() {
	Register(Provider{
		Name:    "telegram",
		Headers: []string{telegramHeader},
		Options: []Option{{Name: "pass_through", Usage: "TYPE..."}},
		New: func(c Config) (Verifier, error) {
			return Token{Header: telegramHeader, Identify: func(r *Request) (Verdict, error) {
				return identifyTelegram(r, c.Options["pass_through"]), nil
			}}.New(c)
		},
		Doc: Doc{
			Secret:  "the `secret_token` given to `setWebhook`",
			Key:     "`update_id` and the body",
			Signing: TokenPutBack,
			Note: "A queued update's answer never reaches Telegram. If the bot calls methods in its answers, turn that off " +
				"(Telegraf: `webhookReply: false`), or name the updates to pass straight through, as in `pass_through inline_query` or `pass_through *`.",
		},
		Sample: Sample{
			ID: "100000000001", Type: "message",
			Body: `{"update_id":<id>,"<type>":{"message_id":7,"from":{"id":5001,"is_bot":false,"first_name":"Sample"},` +
				`"chat":{"id":5001,"type":"private"},"date":<unix>,"text":"/start"}}`,
		},
	})
}

func identifyTelegram(r *Request, passThrough []string) (v Verdict) {
	body := ParseJSON(r.Body)
	// Each bot counts for itself, and starts again after an idle week.
	v.Key = BodyKey(body.Text("update_id"), r.Body, r.URL.Path)
	for name, update := range body.Members() {
		if name != "update_id" {
			v.Type = strings.Clone(name)
			v.Entity = update.Text("chat.id", "message.chat.id", "from.id", "user.id")
			break
		}
	}
	if slices.ContainsFunc(passThrough, func(pattern string) bool { return event.MatchType(pattern, v.Type) }) {
		v.Action = Proxy
	}
	return v
}
