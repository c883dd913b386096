// Command oracles answers oracle_test.go with the providers' Go SDKs, one JSON
// line for each. PROVIDER.go adds its adapter to adapters from an init function.
package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
)

type call struct {
	Provider, Op, Secret, Method, URL, Body string
	// Headers have names in lower case.
	Headers map[string]string
	Now     int64
}

type answer struct {
	Unsupported bool
	Error       string
	Headers     map[string]string
}

type adapter struct {
	verify func(call) error
	// sign returns the headers to add. It is nil if the SDK cannot sign.
	sign func(call) (map[string]string, error)
}

var adapters = map[string]adapter{}

func (c call) request() *http.Request {
	r := httptest.NewRequest(c.Method, c.URL, strings.NewReader(c.Body))
	for name, value := range c.Headers {
		r.Header.Set(name, value)
	}
	return r
}

func (c call) answer() (a answer) {
	var err error
	switch sdk := adapters[c.Provider]; {
	case c.Op == "verify":
		err = sdk.verify(c)
	case sdk.sign == nil:
		a.Unsupported = true
	default:
		a.Headers, err = sdk.sign(c)
	}
	if err != nil {
		a.Error = err.Error()
	}
	return a
}

func main() {
	calls, answers := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var c call
		if calls.Decode(&c) != nil || answers.Encode(c.answer()) != nil {
			return
		}
	}
}
