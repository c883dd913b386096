package webhookinbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/forward"
)

// routesTransport delivers through Caddy's own handlers.
type routesTransport struct {
	server  *caddyhttp.Server
	handler caddyhttp.Handler
	// siteVars can be found only once the whole server is provisioned.
	siteVars func() []siteVars
}

func newRoutesTarget(ctx caddy.Context, server *caddyhttp.Server, h *Handler) (forward.Target, error) {
	if err := h.ToRoutes.Provision(ctx); err != nil {
		return forward.Target{}, err
	}
	requireWholeFastCGIAnswers(h.ToRoutes)
	return forward.Target{URL: url.URL{Scheme: "http"}, Transport: &routesTransport{
		server: server, handler: h.ToRoutes.Compile(noHandler),
		siteVars: sync.OnceValue(func() []siteVars {
			vars, _ := varsBefore(h, server.Routes)
			return vars
		}),
	}}, nil
}

var noHandler = caddyhttp.HandlerFunc(func(http.ResponseWriter, *http.Request) error { return nil })

// siteVars is a `root` or `vars` directive that a request meets on its way to an inbox.
type siteVars struct {
	route *caddyhttp.Route
	vars  *caddyhttp.VarsMiddleware
}

func varsBefore(h *Handler, routes caddyhttp.RouteList) (met []siteVars, found bool) {
	for i := range routes {
		for _, handler := range routes[i].Handlers {
			switch handler := handler.(type) {
			case *Handler:
				if handler == h {
					return met, true
				}
			case *caddyhttp.VarsMiddleware:
				met = append(met, siteVars{&routes[i], handler})
			case *caddyhttp.Subroute:
				if inner, found := varsBefore(h, handler.Routes); found {
					return append(met, inner...), true
				}
			}
		}
	}
	return met, false
}

// placement is where a handler stands.
type placement struct {
	handler *Handler
	server  *caddyhttp.Server
}

// checkRoots refuses handlers that share a name but not a `root`: the events of
// both would run the first one's scripts.
func checkRoots(placements []placement) error {
	byName := map[string][]string{}
	for _, p := range placements {
		var roots []string
		met, _ := varsBefore(p.handler, p.server.Routes)
		for _, site := range met {
			if root, ok := (*site.vars)["root"].(string); ok {
				roots = append(roots, root)
			}
		}
		name := p.handler.name()
		if first, taken := byName[name]; taken && !slices.Equal(first, roots) {
			return fmt.Errorf("inbox %q: another inbox has this name and another `root`: give each its own, with `name`", name)
		}
		byName[name] = roots
	}
	return nil
}

// RoundTrip returns when the request's context ends even if a handler does not,
// as FastCGI's will not once it has connected.
func (t *routesTransport) RoundTrip(attempt *http.Request) (*http.Response, error) {
	// A call that is passed through must not share its caller's Caddy variables.
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	chain := strings.Split(attempt.Header.Get("X-Forwarded-For"), ",")
	r := asIncoming(attempt.WithContext(ctx), strings.TrimSpace(chain[len(chain)-1]))
	// The address that we received it from is added again by reverse_proxy.
	if r.Header.Del("X-Forwarded-For"); len(chain) > 1 {
		r.Header.Set("X-Forwarded-For", strings.Join(chain[:len(chain)-1], ","))
	}
	r.Header.Set("Content-Length", strconv.FormatInt(r.ContentLength, 10))

	w, done := newRecorder(), make(chan error, 1)
	go func() { done <- t.serve(w, r) }()
	select {
	case err := <-done:
		return w.response(err)
	case <-attempt.Context().Done():
		return nil, attempt.Context().Err()
	}
}

func (t *routesTransport) serve(w http.ResponseWriter, r *http.Request) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a handler panicked: %v", cause)
		}
	}()
	r = caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, t.server)
	// Our X-Forwarded-* headers were settled on receipt, and are to be kept.
	caddyhttp.SetVar(r.Context(), caddyhttp.TrustedProxyVarKey, true)
	var groups []string
	for _, site := range t.siteVars() {
		matches, err := site.route.MatcherSets.AnyMatchWithError(r)
		if err != nil {
			return err
		}
		if group := site.route.Group; matches && (group == "" || !slices.Contains(groups, group)) {
			groups = append(groups, group)
			if err := site.vars.ServeHTTP(w, r, noHandler); err != nil {
				return err
			}
		}
	}
	return t.handler.ServeHTTP(w, r)
}

// maxRecorded is far more than any provider takes as the answer to a call.
const maxRecorded = 1 << 20

// recorder is a response writer whose status stays zero until one is written.
type recorder struct {
	header http.Header
	status int
	body   bytes.Buffer
}

func newRecorder() *recorder { return &recorder{header: http.Header{}} }

func (r *recorder) Header() http.Header { return r.header }
func (*recorder) Flush()                {}

func (r *recorder) WriteHeader(status int) {
	if r.status == 0 && status >= http.StatusOK {
		r.status = status
	}
}

func (r *recorder) Write(data []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	r.body.Write(data[:min(len(data), maxRecorded-r.body.Len())])
	return len(data), nil
}

// response says how the handlers ended, as the forwarder would see it over a network.
func (r *recorder) response(err error) (*http.Response, error) {
	resp := &http.Response{StatusCode: r.status, Header: r.header, Body: io.NopCloser(&r.body)}
	handlerErr, _ := errors.AsType[caddyhttp.HandlerError](err)
	_, undialled := errors.AsType[reverseproxy.DialError](err)
	switch {
	case undialled:
		return nil, fmt.Errorf("%w: %w", forward.ErrUnreachable, handlerErr.Err)
	case err != nil && r.status != 0:
		resp.Body = io.NopCloser(io.MultiReader(&r.body, failingReader{err}))
	case err != nil && handlerErr.StatusCode >= http.StatusBadRequest:
		resp.StatusCode, resp.Body = handlerErr.StatusCode, io.NopCloser(strings.NewReader(err.Error()))
	case err != nil:
		return nil, err
	case r.status == 0:
		return nil, errors.New("no handler in `to` took the request: check its matchers, and that the script exists under `root`")
	}
	return resp, nil
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }
