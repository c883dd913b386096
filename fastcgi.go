package webhookinbox

import (
	"errors"
	"io"
	"net/http"
	"reflect"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy/fastcgi"
)

// requireWholeFastCGIAnswers changes the FastCGI proxies among provisioned routes.
// Caddy takes a closed connection for the end of an answer, so a PHP worker that is
// killed between its first output and its commit would count as a delivery.
func requireWholeFastCGIAnswers(routes caddyhttp.RouteList) {
	for _, route := range routes {
		for _, handler := range route.Handlers {
			switch handler := handler.(type) {
			case *caddyhttp.Subroute:
				requireWholeFastCGIAnswers(handler.Routes)
			case *reverseproxy.Handler:
				if transport, ok := handler.Transport.(*fastcgi.Transport); ok {
					handler.Transport = wholeFastCGI{transport}
				}
			}
		}
	}
}

type wholeFastCGI struct{ *fastcgi.Transport }

func (t wholeFastCGI) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := t.Transport.RoundTrip(r)
	// An answer that frames itself is checked by Caddy.
	if err == nil && resp.Header.Get("Content-Length") == "" && len(resp.TransferEncoding) == 0 {
		resp.Body = wholeFastCGIBody{resp.Body}
	}
	return resp, err
}

var errWorkerDied = errors.New("the FastCGI worker closed the connection before it had finished")

type wholeFastCGIBody struct{ io.ReadCloser }

func (b wholeFastCGIBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF && b.endedEarly() {
		err = errWorkerDied
	}
	return n, err
}

// endedEarly looks at the last record's type, which Caddy does not export. Built
// with a Caddy that keeps it elsewhere, it believes every answer, as Caddy does.
func (b wholeFastCGIBody) endedEarly() bool {
	field := reflect.ValueOf(b.ReadCloser)
	for _, name := range []string{"r", "rec", "h", "Type"} {
		if field = reflect.Indirect(field); field.Kind() != reflect.Struct {
			return false
		}
		field = field.FieldByName(name)
	}
	return field.CanUint() && field.Uint() != uint64(fastcgi.EndRequest)
}
