package postgres

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

const (
	// These bound the caches of all of a node's leases together. Fresh events
	// leave room for reading ahead, since a backlog goes before them.
	freshBytes, cacheBytes = 16 << 20, 32 << 20
	// entryOverhead is about what an entry takes besides its stored bytes.
	entryOverhead = 2048
	// cacheAge frees the room of events that are paused or wait behind others.
	cacheAge = 10 * time.Second
)

// cache holds pending events that are likely to be loaded soon, with the
// delivered versions of their objects. Its lease's lock guards it.
type cache struct {
	bytes   *atomic.Int64
	entries map[uint64]entry
	objects map[string]*object
	watches []*watch
}

type entry struct {
	row
	addedAt time.Time
}

type object struct {
	entries  int
	versions []event.Version
}

// watch records what happens while a query is under way, which its result may
// or may not show.
type watch struct {
	cleared   bool
	evicted   map[uint64]bool
	delivered map[string][]event.Version
}

func newCache(bytes *atomic.Int64) cache {
	return cache{bytes: bytes, entries: map[uint64]entry{}, objects: map[string]*object{}}
}

func (c *cache) watch() *watch {
	w := &watch{evicted: map[uint64]bool{}, delivered: map[string][]event.Version{}}
	c.watches = append(c.watches, w)
	return w
}

func (c *cache) unwatch(done *watch) {
	c.watches = slices.DeleteFunc(c.watches, func(w *watch) bool { return w == done })
}

func (w *watch) outdates(seq uint64) bool { return w.cleared || w.evicted[seq] }

// current brings up to date the versions that were read for an event.
func (w *watch) current(e *event.Event, read versions) []event.Version {
	if !e.Versioned() {
		return nil
	}
	var known []event.Version
	if len(read) > 0 {
		known = read[objectOf(e)]
	}
	return newest(known, w.delivered[e.Object]...)
}

// newest returns the highest version of each type. It changes no slice, so that
// one can be handed out.
func newest(known []event.Version, others ...event.Version) []event.Version {
	for _, other := range others {
		i := slices.IndexFunc(known, func(v event.Version) bool { return v.Type == other.Type })
		if i < 0 {
			known = append(slices.Clip(known), other)
		} else if known[i].Version <= other.Version && known[i] != other {
			known = slices.Clone(known)
			known[i] = other
		}
	}
	return known
}

// put keeps an event that was read under a watch, if all caches then stay within limit.
func (c *cache) put(r row, read versions, w *watch, limit int64, now time.Time) {
	if _, present := c.entries[r.Seq]; present || w.outdates(r.Seq) || c.bytes.Load()+r.size > limit {
		return
	}
	c.bytes.Add(r.size + entryOverhead)
	c.entries[r.Seq] = entry{r, now}
	if !r.Versioned() {
		return
	}
	o := c.objects[r.Object]
	if o == nil {
		o = &object{versions: w.current(r.Event, read)}
		c.objects[r.Object] = o
	}
	o.entries++
}

func (c *cache) take(seq uint64) (r row, delivered []event.Version, ok bool) {
	found, ok := c.entries[seq]
	if !ok {
		return row{}, nil, false
	}
	delete(c.entries, seq)
	c.bytes.Add(-found.size - entryOverhead)
	if found.Versioned() {
		o := c.objects[found.Object]
		delivered = o.versions
		if o.entries--; o.entries == 0 {
			delete(c.objects, found.Object)
		}
	}
	return found.row, delivered, true
}

// evict forgets an event that has changed.
func (c *cache) evict(seq uint64) {
	c.take(seq)
	for _, w := range c.watches {
		w.evicted[seq] = true
	}
}

func (c *cache) recordDelivery(e *event.Event) {
	if o := c.objects[e.Object]; o != nil {
		o.versions = newest(o.versions, versionOf(e))
	}
	for _, w := range c.watches {
		w.delivered[e.Object] = append(w.delivered[e.Object], versionOf(e))
	}
}

func (c *cache) clear() {
	for seq := range c.entries {
		c.take(seq)
	}
	for _, w := range c.watches {
		w.cleared = true
	}
}

func (c *cache) dropOld(now time.Time) {
	for seq, e := range c.entries {
		if now.Sub(e.addedAt) > cacheAge {
			c.take(seq)
		}
	}
}
