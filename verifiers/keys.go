package verifiers

import "github.com/caddywebhookinbox/caddy-webhook-inbox/event"

// deliveryKey is the key of an event that only an unsigned id tells from another
// with the same body. Without that id it has none, and is never taken for a copy.
func deliveryKey(id string, body []byte, scope ...string) event.Key {
	if id == "" {
		return event.Key{}
	}
	return BodyKey(id, body, scope...)
}

// keyWithout is [BodyKey] for JSON in which a retry changes the value at one path.
func keyWithout(id string, body []byte, path string) event.Key {
	if changing := ParseJSON(body).At(path); changing.Exists() {
		body = changing.Splice(body, nil)
	}
	return BodyKey(id, body)
}
