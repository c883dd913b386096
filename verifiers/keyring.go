package verifiers

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strings"
	"sync"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// SecretID returns a secret's [event.Facts.SecretID], which is never zero.
// Stores keep these: the derivation is fixed.
func SecretID(secret string) uint32 {
	digest := event.Digest("secret id", secret)
	return binary.BigEndian.Uint32(digest[:]) | 1
}

var errNoSecret = errors.New("no secret is set: add `secret`")

// Message is what a signature covers, in pieces, so that a body is never copied.
type Message [][]byte

// KeysFunc derives a secret's keys. Its error never quotes the secret.
type KeysFunc func(secret string) ([][]byte, error)

// Keyring holds an inbox's HMAC keys. [HMAC] is built on it, and so is a
// provider whose signature does not travel in one header.
type Keyring struct{ keys []*macKey }

type macKey struct {
	secretID uint32
	// states holds *macState: keying a hash costs as much as a small body.
	states sync.Pool
}

type macState struct {
	hash.Hash
	sum [sha512.Size]byte
}

// NewKeyring keys a hash with each secret. A nil newHash is SHA-256, and a nil
// derive takes each secret's own bytes.
func NewKeyring(newHash func() hash.Hash, secrets []string, derive KeysFunc) (*Keyring, error) {
	if len(secrets) == 0 {
		return nil, errNoSecret
	}
	if newHash == nil {
		newHash = sha256.New
	}
	if derive == nil {
		derive = func(secret string) ([][]byte, error) { return [][]byte{[]byte(secret)}, nil }
	}
	ring := &Keyring{}
	for i, secret := range secrets {
		keys, err := derive(secret)
		if err != nil {
			return nil, fmt.Errorf("secret %d: %w", i+1, err)
		}
		for _, key := range keys {
			ring.keys = append(ring.keys, &macKey{
				secretID: SecretID(secret),
				states:   sync.Pool{New: func() any { return &macState{Hash: hmac.New(newHash, key)} }},
			})
		}
	}
	return ring, nil
}

// Match reports which secret, if any, made one of the signatures. The message
// is hashed once for each key, however many signatures there are.
func (k *Keyring) Match(message Message, signatures ...[]byte) (secretID uint32, ok bool) {
	for _, key := range k.keys {
		key.withSum(message, func(sum []byte) {
			ok = slices.ContainsFunc(signatures, func(signature []byte) bool { return hmac.Equal(signature, sum) })
		})
		if ok {
			return key.secretID, true
		}
	}
	return 0, false
}

// Sum signs with the secret that has this id, or else the first. It returns nil
// if no secret gave a key.
func (k *Keyring) Sum(message Message, secretID uint32) []byte {
	if len(k.keys) == 0 {
		return nil
	}
	return k.keys[k.index(secretID)].sum(message)
}

// Sums signs with every key, starting with the one that [Keyring.Sum] uses.
func (k *Keyring) Sums(message Message, secretID uint32) [][]byte {
	sums := make([][]byte, len(k.keys))
	first := k.index(secretID)
	for i := range sums {
		sums[i] = k.keys[(first+i)%len(sums)].sum(message)
	}
	return sums
}

// Has reports whether the secret with this id is still in use.
func (k *Keyring) Has(secretID uint32) bool {
	return len(k.keys) > 0 && k.keys[k.index(secretID)].secretID == secretID
}

func (k *Keyring) index(secretID uint32) int {
	return max(0, slices.IndexFunc(k.keys, func(key *macKey) bool { return key.secretID == secretID }))
}

func (k *macKey) sum(message Message) (signature []byte) {
	k.withSum(message, func(sum []byte) { signature = slices.Clone(sum) })
	return signature
}

func (k *macKey) withSum(message Message, use func(sum []byte)) {
	state := k.states.Get().(*macState)
	defer k.states.Put(state)
	state.Reset()
	for _, piece := range message {
		state.Write(piece)
	}
	use(state.Sum(state.sum[:0]))
}

// Encoding is how a signature is written.
type Encoding uint8

// The encodings.
const (
	// Hex is written in lower case, and read in either.
	Hex Encoding = iota
	// Base64 is the standard alphabet: written padded, and read either way.
	Base64
	// Base64URL is the URL alphabet: written unpadded, and read either way.
	Base64URL
)

func (e Encoding) String() string { return [...]string{"hex", "base64", "base64url"}[e] }

// Encode writes a signature.
func (e Encoding) Encode(signature []byte) string {
	switch e {
	case Base64:
		return base64.StdEncoding.EncodeToString(signature)
	case Base64URL:
		return base64.RawURLEncoding.EncodeToString(signature)
	default:
		return hex.EncodeToString(signature)
	}
}

// Decode reads a signature or a key, and returns nil if it is empty or invalid.
func (e Encoding) Decode(text string) []byte {
	var decoded []byte
	var err error
	switch e {
	case Base64:
		decoded, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(text, "="))
	case Base64URL:
		decoded, err = base64.RawURLEncoding.DecodeString(strings.TrimRight(text, "="))
	default:
		decoded, err = hex.DecodeString(text)
	}
	if err != nil || len(decoded) == 0 {
		return nil
	}
	return decoded
}

// Keys is the [KeysFunc] of a provider whose secret is its key in this encoding.
func (e Encoding) Keys(secret string) ([][]byte, error) {
	key := e.Decode(secret)
	if key == nil {
		return nil, fmt.Errorf("it is not %s: copy it again from the provider", e)
	}
	return [][]byte{key}, nil
}
