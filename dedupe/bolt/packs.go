package bolt

import (
	"encoding/binary"
	"fmt"
	"slices"
	"sort"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe/codec"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// The requests of one commit are stored together, as a blob called a pack, so
// that they fill their pages and reach the disk in one write. A pack's key is
// the last Seq it was written with. Its value is the requests, then for each
// its Seq (8 bytes) and where it ends (4 bytes), then their number (4 bytes).

const (
	// packTarget bounds what is rewritten to remove one request.
	packTarget    = 64 << 10
	packEntrySize = seqSize + 4
	packCountSize = 4
)

type pack struct{ requests, directory []byte }

func readPack(value []byte) (pack, error) {
	end := len(value) - packCountSize
	if end < 0 || int64(binary.BigEndian.Uint32(value[end:]))*packEntrySize > int64(end) {
		return pack{}, fmt.Errorf("%w: a pack has no directory", errDamaged)
	}
	start := end - int(binary.BigEndian.Uint32(value[end:]))*packEntrySize
	p := pack{value[:start], value[start:end]}
	for i := range p.count() {
		if p.end(i) < p.end(i-1) || int64(p.end(i)) > int64(start) {
			return pack{}, fmt.Errorf("%w: a pack's directory is out of order", errDamaged)
		}
	}
	return p, nil
}

func (p pack) count() int { return len(p.directory) / packEntrySize }

func (p pack) seq(i int) uint64 { return binary.BigEndian.Uint64(p.directory[i*packEntrySize:]) }

func (p pack) end(i int) uint32 {
	if i < 0 {
		return 0
	}
	return binary.BigEndian.Uint32(p.directory[i*packEntrySize+seqSize:])
}

func (p pack) request(i int) []byte { return p.requests[p.end(i-1):p.end(i)] }

// packBuilder builds packs one after another in a buffer that is used again.
type packBuilder struct {
	buffer []byte
	// start is where the open pack begins.
	start     int
	directory []byte
	lastSeq   uint64
}

func (b *packBuilder) reset() {
	if cap(b.buffer) > maxScratch {
		b.buffer = nil
	}
	b.buffer, b.start, b.directory = b.buffer[:0], 0, b.directory[:0]
}

func (b *packBuilder) size() int { return len(b.buffer) - b.start }

// reserve makes room for a request without copying the packs already sealed.
func (b *packBuilder) reserve(size int) {
	need := size + len(b.directory) + packEntrySize + packCountSize
	if cap(b.buffer)-len(b.buffer) < need {
		grown := make([]byte, 0, max(b.size()+need, min(2*cap(b.buffer), maxScratch), 2*packTarget))
		b.buffer, b.start = append(grown, b.buffer[b.start:]...), 0
	}
}

// added notes the request that has just been appended to the buffer.
func (b *packBuilder) added(seq uint64) {
	b.directory = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(b.directory, seq), uint32(b.size()))
	b.lastSeq = seq
}

// seal returns the open pack, or nil if it is empty.
func (b *packBuilder) seal() []byte {
	if len(b.directory) == 0 {
		return nil
	}
	b.buffer = binary.BigEndian.AppendUint32(append(b.buffer, b.directory...), uint32(len(b.directory)/packEntrySize))
	value := b.buffer[b.start:]
	b.start, b.directory = len(b.buffer), b.directory[:0]
	return value
}

// putRequest stores a new event's request of at most size bytes, and returns how many.
func (t *txn) putRequest(seq uint64, req *event.Request, size int) uint64 {
	builder := &t.store.scratch.pack
	if builder.size()+size > packTarget {
		t.sealPack()
	}
	builder.reserve(size)
	before := builder.size()
	builder.buffer = codec.AppendRequest(builder.buffer, req)
	builder.added(seq)
	return uint64(builder.size() - before)
}

func (t *txn) sealPack() {
	builder := &t.store.scratch.pack
	if value := builder.seal(); value != nil {
		t.putBlob(packsTable, numberKey(builder.lastSeq), value)
	}
}

// finishPacks stores the open pack, and rewrites those that have lost requests.
func (t *txn) finishPacks() {
	t.sealPack()
	slices.Sort(t.dropped)
	builder := &t.store.scratch.pack
	for dropped := t.dropped; len(dropped) > 0; {
		last, p, err := t.packWith(dropped[0])
		if err != nil {
			// A damaged pack stays as it is, so that its events can still be let go.
			dropped = dropped[1:]
			continue
		}
		for i := range p.count() {
			if _, gone := slices.BinarySearch(dropped, p.seq(i)); !gone {
				builder.reserve(len(p.request(i)))
				builder.buffer = append(builder.buffer, p.request(i)...)
				builder.added(p.seq(i))
			}
		}
		if value := builder.seal(); value != nil {
			t.putBlob(packsTable, numberKey(last), value)
		} else {
			t.deleteBlob(packsTable, numberKey(last))
		}
		next, _ := slices.BinarySearch(dropped, last+1)
		dropped = dropped[next:]
	}
}

// packWith returns the pack that an event's request would be in, and its key.
func (r *reader) packWith(seq uint64) (last uint64, p pack, err error) {
	key, _ := r.table(packsTable).Cursor().Seek(numberKey(seq))
	if len(key) != seqSize {
		return 0, p, fmt.Errorf("%w: request %d has no pack", errDamaged, seq)
	}
	p, err = readPack(r.blob(packsTable, key))
	return binary.BigEndian.Uint64(key), p, err
}

// loadRequest gives the event a copy of its request, if it still has one.
func (r *reader) loadRequest(e *event.Event) error {
	if !e.HasRequest {
		return nil
	}
	_, p, err := r.packWith(e.Seq)
	if err != nil {
		return err
	}
	i := sort.Search(p.count(), func(i int) bool { return p.seq(i) >= e.Seq })
	if i == p.count() || p.seq(i) != e.Seq {
		return fmt.Errorf("%w: the request of %s is missing", errDamaged, e.ID)
	}
	if e.Request, err = codec.ReadRequest(slices.Clone(p.request(i))); err != nil {
		return fmt.Errorf("the request of %s: %w", e.ID, err)
	}
	return nil
}
