package verifiers

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// maxLiveObject is many times the largest object that these APIs return.
const maxLiveObject = 16 << 20

// objectAPI reads live objects.
type objectAPI struct {
	providerAPI
	origin string
}

type refetchFunc func(ctx context.Context, api objectAPI, body []byte, apiKey string) ([]byte, error)

type refetcher struct {
	*HMACVerifier
	api     objectAPI
	refetch refetchFunc
}

// withRefetch returns the [Provider.New] of a scheme that is also a [Refetcher].
func withRefetch(scheme HMAC, origin string, refetch refetchFunc) func(Config) (Verifier, error) {
	return extend(scheme, func(v *HMACVerifier, c Config) Verifier {
		return refetcher{v, objectAPI{newProviderAPI(c), origin}, refetch}
	})
}

func (r refetcher) Refetch(ctx context.Context, body []byte, apiKey string) ([]byte, error) {
	return r.refetch(ctx, r.api, body, apiKey)
}

// objectRead asks for one object.
type objectRead struct {
	path   string
	header http.Header
	// id is the one that the answer must have.
	id string
	// gone recognises an error, other than a 404, that means there is no such object.
	gone func(status int, answer JSON) bool
}

// read returns the object, or nil if it is gone. Its errors quote nothing of the
// answer, since an API may echo the key.
func (api objectAPI) read(ctx context.Context, o objectRead) ([]byte, error) {
	response, answer, err := api.exchange(ctx, http.MethodGet, api.url(api.origin, o.path), o.header, nil, maxLiveObject)
	if err != nil {
		return nil, fmt.Errorf("reading %s from the provider's API: %w", o.path, err)
	}
	switch status := response.StatusCode; {
	case status == http.StatusNotFound, o.gone != nil && o.gone(status, ParseJSON(answer)):
		return nil, nil
	case status == http.StatusTooManyRequests:
		return nil, &Throttled{RetryAfter: response.Header.Get("Retry-After")}
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return nil, fmt.Errorf("the provider's API answered %d for %s: the refetch key is wrong, or may not read this", status, o.path)
	case status != http.StatusOK:
		return nil, fmt.Errorf("the provider's API answered %d for %s", status, o.path)
	case !json.Valid(answer) || ParseJSON(answer).Text("id") != o.id:
		return nil, fmt.Errorf("the provider's API answered %s with something other than that object", o.path)
	}
	return bytes.TrimSpace(answer), nil
}

// objectPath fills a pattern's {field}s from a snapshot. It returns "" if there
// is no pattern, or a field is absent or would leave its place in the path.
func objectPath(pattern string, snapshot JSON) string {
	segments := strings.Split(pattern, "/")
	for i, segment := range segments {
		if field, ok := strings.CutPrefix(segment, "{"); ok {
			field = strings.TrimSuffix(field, "}")
			value := snapshot.Text(field, field+".id")
			if strings.Trim(value, ".") == "" {
				return ""
			}
			segments[i] = url.PathEscape(value)
		}
	}
	return strings.Join(segments, "/")
}

// headersOf makes a header from names and values, leaving out empty values.
func headersOf(values map[string]string) http.Header {
	header := http.Header{}
	for name, value := range values {
		if value != "" {
			header.Set(name, value)
		}
	}
	return header
}
