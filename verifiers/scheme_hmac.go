package verifiers

import (
	"cmp"
	"context"
	"hash"
	"iter"
	"net/http"
	"slices"
	"strings"
)

// IdentifyFunc says what a request is, once it is known to be the provider's.
// An error that it returns is returned by Verify.
type IdentifyFunc func(r *Request) (Verdict, error)

// HMAC describes a signature that travels in a header. Its New method is a
// [Provider.New], and gives a [Signer].
type HMAC struct {
	Header string
	// Hash is SHA-256 if nil.
	Hash     func() hash.Hash
	Encoding Encoding
	// Prefix comes before each signature, as "sha256=" and "v1=" do.
	Prefix string
	// PrefixOptional also accepts a signature without it.
	PrefixOptional bool
	// Separator divides a header that is a list, whose other entries are
	// ignored. Space around an entry is ignored too, and written as given here.
	Separator string
	// SignOnce writes one signature into a list, not one for each secret.
	SignOnce  bool
	Timestamp Timestamp

	// Signed is what the signature covers: text with the fields <body>,
	// <timestamp>, <method>, <url>, <path>, <header:NAME> and <query:NAME>.
	// The default is the body alone.
	Signed string
	// Messages replaces Signed where a template will not do. A signature over
	// any of them passes, and the first is the one to sign.
	Messages func(r *Request, timestamp string) []Message
	// Boundaries is required if nothing separates two of the signed parts.
	Boundaries BoundaryFunc
	// Keys is each secret's own bytes if nil.
	Keys KeysFunc

	// Echoes are other signatures that the provider sends. They are never
	// trusted, and are made again if the request came with them.
	Echoes []HMAC
	// Hint adds to the refusal of a signature that matches no secret.
	Hint     func(secrets []string) string
	Identify IdentifyFunc
}

// HMACVerifier is an [HMAC] with its secrets. A provider that needs more than
// the description allows embeds it.
type HMACVerifier struct {
	scheme   HMAC
	template template
	echoes   []*HMACVerifier
	mismatch error
	// Keyring is there for handshakes that are answered with an HMAC.
	Keyring *Keyring
}

// maxSignatures is the most entries read from one header; the rest are ignored.
const maxSignatures = 128

// New implements [Provider.New].
func (s HMAC) New(c Config) (Verifier, error) {
	v, err := s.Build(c)
	if err != nil {
		return nil, err
	}
	return v, nil
}

// extend returns the [Provider.New] of a provider that embeds its scheme's verifier.
func extend(scheme HMAC, embed func(*HMACVerifier, Config) Verifier) func(Config) (Verifier, error) {
	return func(c Config) (Verifier, error) {
		v, err := scheme.Build(c)
		if err != nil {
			return nil, err
		}
		return embed(v, c), nil
	}
}

// Build is [HMAC.New] for a provider that embeds the result.
func (s HMAC) Build(c Config) (*HMACVerifier, error) {
	s.Header = http.CanonicalHeaderKey(s.Header)
	s.Timestamp.Header = http.CanonicalHeaderKey(s.Timestamp.Header)
	s.Timestamp.Tolerance = cmp.Or(c.Tolerance, s.Timestamp.Tolerance)
	v := &HMACVerifier{scheme: s}
	var err error
	if v.template, err = parseTemplate(cmp.Or(s.Signed, "<body>")); err != nil {
		return nil, err
	}
	if v.Keyring, err = NewKeyring(s.Hash, c.Secrets, s.Keys); err != nil {
		return nil, err
	}
	for _, echo := range s.Echoes {
		built, err := echo.Build(c)
		if err != nil {
			return nil, err
		}
		v.echoes = append(v.echoes, built)
	}
	hint := ""
	if s.Hint != nil {
		hint = s.Hint(c.Secrets)
	}
	v.mismatch = mismatch(s.Header, hint)
	return v, nil
}

func mismatch(what, hint string) error {
	return Refuse(WrongSecret, "%s matches no secret: %s", what,
		cmp.Or(hint, "the secret is not this endpoint's, or something on the way changed the request"))
}

func missing(header string) error {
	return Refuse(NoSignature, "the request has no %s header: "+
		"it is not from the provider, or the webhook has no secret set there", header)
}

// Verify implements [Verifier].
func (v *HMACVerifier) Verify(_ context.Context, r *Request) (Verdict, error) {
	secretID, err := v.Check(r)
	if err != nil {
		return Verdict{}, err
	}
	return identify(v.scheme.Identify, r, secretID)
}

func identify(f IdentifyFunc, r *Request, secretID uint32) (verdict Verdict, err error) {
	if f != nil {
		verdict, err = f(r)
	}
	verdict.SecretID = secretID
	return verdict, err
}

// Check verifies the signature and then its time, without identifying the event.
func (v *HMACVerifier) Check(r *Request) (secretID uint32, err error) {
	s := &v.scheme
	if !v.Carries(r) {
		return 0, missing(s.Header)
	}
	signatures := v.signatures(r, make([][]byte, 0, 4))
	if len(signatures) == 0 {
		return 0, Refuse(Malformed, "%s holds no signature of the form %s<%s>", s.Header, s.Prefix, s.Encoding)
	}
	timestamp := v.timestamp(r)
	signedAt := ParseTime(timestamp)
	if s.Timestamp.isSet() && signedAt.IsZero() {
		return 0, Refuse(Malformed, "%s holds no readable timestamp", cmp.Or(s.Timestamp.Header, s.Header))
	}
	secretID, ok := v.match(r, timestamp, signatures)
	if !ok {
		return 0, v.mismatch
	}
	if s.Boundaries != nil && !s.Boundaries(r, timestamp) {
		return 0, errBoundary
	}
	if s.Timestamp.isSet() {
		err = s.Timestamp.Check(signedAt, r.Now)
	}
	return secretID, err
}

// Carries reports whether the request has this scheme's header.
func (v *HMACVerifier) Carries(r *Request) bool { return r.Header.Get(v.scheme.Header) != "" }

func (v *HMACVerifier) match(r *Request, timestamp string, signatures [][]byte) (secretID uint32, ok bool) {
	if v.scheme.Messages == nil {
		return v.Keyring.Match(v.template.message(r, timestamp), signatures...)
	}
	for _, message := range v.scheme.Messages(r, timestamp) {
		if secretID, ok = v.Keyring.Match(message, signatures...); ok {
			break
		}
	}
	return secretID, ok
}

// entries yields each entry of each of the header's lines.
func (v *HMACVerifier) entries(r *Request) iter.Seq[string] {
	return func(yield func(string) bool) {
		separator := cmp.Or(strings.TrimSpace(v.scheme.Separator), v.scheme.Separator, "\n")
		count := 0
		for _, line := range r.Header[v.scheme.Header] {
			for entry := range strings.SplitSeq(line, separator) {
				if count++; count > maxSignatures || !yield(strings.TrimSpace(entry)) {
					return
				}
			}
		}
	}
}

func (v *HMACVerifier) signatures(r *Request, found [][]byte) [][]byte {
	for entry := range v.entries(r) {
		if text, ok := strings.CutPrefix(entry, v.scheme.Prefix); ok || v.scheme.PrefixOptional {
			if signature := v.scheme.Encoding.Decode(text); signature != nil {
				found = append(found, signature)
			}
		}
	}
	return found
}

func (v *HMACVerifier) timestamp(r *Request) string {
	if v.scheme.Timestamp.Prefix == "" {
		return r.Header.Get(v.scheme.Timestamp.Header)
	}
	for entry := range v.entries(r) {
		if timestamp, ok := strings.CutPrefix(entry, v.scheme.Timestamp.Prefix); ok {
			return timestamp
		}
	}
	return ""
}

// Sign implements [Signer].
func (v *HMACVerifier) Sign(r *Request, secretID uint32) error {
	s := &v.scheme
	if len(v.Keyring.keys) == 0 {
		return nil
	}
	timestamp := ""
	if s.Timestamp.isSet() {
		timestamp = s.Timestamp.Format.Format(r.Now)
	}
	entries := make([]string, 0, 4)
	if s.Timestamp.Prefix != "" {
		entries = append(entries, s.Timestamp.Prefix+timestamp)
	} else if s.Timestamp.Header != "" {
		r.Header.Set(s.Timestamp.Header, timestamp)
	}
	for _, signature := range v.sums(r, timestamp, secretID) {
		entries = append(entries, s.Prefix+s.Encoding.Encode(signature))
	}
	r.Header.Set(s.Header, strings.Join(entries, s.Separator))
	return signCarried(v.echoes, r, secretID)
}

func (v *HMACVerifier) sums(r *Request, timestamp string, secretID uint32) [][]byte {
	var message Message
	if v.scheme.Messages == nil {
		message = v.template.message(r, timestamp)
	} else if messages := v.scheme.Messages(r, timestamp); len(messages) > 0 {
		message = messages[0]
	}
	if v.scheme.Separator == "" || v.scheme.SignOnce {
		return [][]byte{v.Keyring.Sum(message, secretID)}
	}
	return v.Keyring.Sums(message, secretID)
}

// HeaderNames implements [HeaderNamer].
func (v *HMACVerifier) HeaderNames() []string {
	return slices.DeleteFunc([]string{v.scheme.Header, v.scheme.Timestamp.Header}, func(name string) bool { return name == "" })
}
