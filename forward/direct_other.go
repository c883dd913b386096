//go:build !unix

package forward

import "net/http"

// plainTransport has no faster way here: that needs a read that does not block.
func plainTransport(general *http.Transport) http.RoundTripper { return general }
