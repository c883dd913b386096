// Package throttle limits the work that strangers can cause.
package throttle

import (
	"hash/maphash"
	"net/netip"
	"sync"
	"time"
)

// Rate allows Burst actions at once, and then one Every so often.
type Rate struct {
	Burst int
	Every time.Duration
}

// take spends one action of an allowance that is whole again at *whole.
func (r Rate) take(whole *time.Time, now time.Time) bool {
	next := now.Add(r.Every)
	if whole.After(now) {
		next = whole.Add(r.Every)
	}
	if next.Sub(now) > time.Duration(r.Burst)*r.Every {
		return false
	}
	*whole = next
	return true
}

// Verdict is the answer to a request for one action.
type Verdict uint8

// The verdicts.
const (
	// Allowed actions have been counted.
	Allowed Verdict = iota
	// ClientOver means that this client has had its share.
	ClientOver
	// TotalOver means that it has not, but all clients together have had theirs.
	TotalOver
)

// slots bounds memory however many clients there are. Those that collide share
// an allowance, and the random seed keeps anyone from choosing with whom.
const slots = 4096

// Limiter limits each client, and all of them together. A client that is over
// its own limit takes nothing from the total.
type Limiter struct {
	perClient, total Rate
	seed             maphash.Seed

	mu      sync.Mutex
	clients map[uint64]time.Time
	all     time.Time
}

// New returns a limiter whose allowances are whole.
func New(perClient, total Rate) *Limiter {
	return &Limiter{perClient: perClient, total: total, seed: maphash.MakeSeed(), clients: map[uint64]time.Time{}}
}

// Take asks for one action for the client with this IP address.
func (l *Limiter) Take(clientIP string, now time.Time) Verdict {
	slot := maphash.Comparable(l.seed, Network(clientIP)) % slots
	l.mu.Lock()
	defer l.mu.Unlock()
	whole := l.clients[slot]
	if !l.perClient.take(&whole, now) {
		return ClientOver
	}
	l.clients[slot] = whole
	if !l.total.take(&l.all, now) {
		return TotalOver
	}
	return Allowed
}

// Network is what one client controls: an IPv4 address, or an IPv6 /64.
func Network(clientIP string) netip.Prefix {
	address, _ := netip.ParseAddr(clientIP) // clients with no address count as one
	address = address.Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64))
	return prefix
}
