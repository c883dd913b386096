package verifiers

import (
	"regexp"
	"strings"
	"time"
)

// BoundaryFunc is for a scheme that runs its signed parts together. Whoever has
// seen one request can then move text from one part to the next, and the
// signature still matches. It reports whether the request is divided where the
// provider divides it.
type BoundaryFunc func(r *Request, timestamp string) bool

var errBoundary = Refuse(Malformed, "the signature is right, but what it covers is not in the provider's form: "+
	"text may have been moved from one part to the next, or an `hmac` route has the wrong `timestamp_format`")

// isExact is the [BoundaryFunc] of a time in this format, which could not be
// one if it had lost a character or gained one.
func (f TimeFormat) isExact(_ *Request, timestamp string) bool {
	if f == RFC3339 || f == RFC3339Nano {
		_, err := time.Parse(time.RFC3339, timestamp)
		return err == nil
	}
	return len(timestamp) == len(f.Format(sampleTime)) && strings.Trim(timestamp, "0123456789") == ""
}

// thenBody is the [BoundaryFunc] of a time that is followed by the body. No time
// holds a bracket, so before JSON it may be in any form.
func (f TimeFormat) thenBody(r *Request, timestamp string) bool {
	return opensJSON(r.Body) || f.isExact(r, timestamp)
}

// endsBeforeJSON reports whether the body, if there is one, starts as JSON does,
// and the text that is signed before it holds no start of one.
func endsBeforeJSON(text string, body []byte) bool {
	return (len(body) == 0 || opensJSON(body)) && !jsonStart.MatchString(text)
}

var jsonStart = regexp.MustCompile(`\{\s*"|\[\s*$`)

// urlThenJSON is [endsBeforeJSON] for a URL, of which only the query can hold a bare bracket.
func urlThenJSON(r *Request) bool { return endsBeforeJSON(r.URL.RawQuery, r.Body) }
