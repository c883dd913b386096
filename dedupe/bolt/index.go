package bolt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync/atomic"
)

// The index maps hashes (of keys, nonces and objects) to events. Hashes are
// scattered, so in a B-tree each would dirty a page of its own. Instead a commit
// appends its entries to a log, and they are kept sorted in memory. On disk the
// index is a fixed number of shards, each one sorted blob. Whenever memory holds
// too many entries, the next shard in turn is rewritten with its share of them;
// after a lap of all shards, the log from before that lap can go. Opening the
// store reads the log back into memory, which does no harm where a shard
// already has the entries.
//
// An entry only says where to look: the record has the whole key.

const (
	shardBits  = 10
	shardCount = 1 << shardBits

	indexKeySize = 10
	// An entry is a key and a Seq of six bytes. Seq zero says that the key is gone.
	entrySize = 16

	// maxRecent trades memory, and time at start-up, against rewriting shards.
	maxRecent = 1 << 17
)

// errIndexMoved makes a reader start again.
var errIndexMoved = errors.New("the index has changed since the transaction began")

type indexKey [indexKeySize]byte

func shardOf(key []byte) int { return int(binary.BigEndian.Uint16(key) >> (16 - shardBits)) }

func shardKey(shard int) []byte { return binary.BigEndian.AppendUint16(nil, uint16(shard)) }

// entries is a sorted run of entries.
type entries []byte

func appendEntry(dst []byte, key indexKey, seq uint64) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(append(dst, key[:]...), uint16(seq>>32)), uint32(seq))
}

func (e entries) seq() uint64 { return binary.BigEndian.Uint64(e[entrySize-8:]) & (1<<48 - 1) }

// search returns the offset of the first entry that is not before prefix. Keys
// are hashes, so it starts where an even spread over the shard would put that one,
// and touches one or two pages where a binary search would touch many.
func (e entries) search(prefix []byte) int {
	share := uint64(binary.BigEndian.Uint32(prefix) << shardBits)
	return e.searchNear(prefix, int(share*uint64(len(e)/entrySize)>>32))
}

func (e entries) searchNear(prefix []byte, guess int) int {
	reached := func(i int) bool { return bytes.Compare(e[i*entrySize:][:len(prefix)], prefix) >= 0 }
	low, high, count := guess, guess, len(e)/entrySize
	for step := 4; low > 0 && reached(low-1); step *= 2 {
		low, high = max(0, low-step), low
	}
	for step := 4; high < count && !reached(high); step *= 2 {
		low, high = high, min(count, high+step)
	}
	return entrySize * (low + sort.Search(high-low, func(i int) bool { return reached(low + i) }))
}

func (e entries) withPrefix(prefix []byte) entries {
	e = e[e.search(prefix):]
	end := 0
	for end < len(e) && bytes.HasPrefix(e[end:], prefix) {
		end += entrySize
	}
	return e[:end]
}

// overlaid returns the entries as changed by newer ones.
func (e entries) overlaid(newer entries) entries {
	merged := make(entries, 0, len(e)+len(newer))
	for ; len(newer) > 0; newer = newer[entrySize:] {
		at := e.searchNear(newer[:indexKeySize], 0)
		merged, e = append(merged, e[:at]...), e[at:]
		if bytes.HasPrefix(e, newer[:indexKeySize]) {
			e = e[entrySize:]
		}
		if newer.seq() != 0 {
			merged = append(merged, newer[:entrySize]...)
		}
	}
	return append(merged, e...)
}

// recentIndex is the entries that their shards on disk may lack.
type recentIndex struct {
	shards [shardCount]struct {
		entries entries
		// mergedAt is the number of the merge that last emptied entries.
		mergedAt uint64
	}
	count, limit int
	merges       atomic.Uint64
}

func (x *recentIndex) set(entry entries) {
	shard := &x.shards[shardOf(entry)].entries
	at := shard.search(entry[:indexKeySize])
	if bytes.HasPrefix((*shard)[at:], entry[:indexKeySize]) {
		copy((*shard)[at:], entry[:entrySize])
		return
	}
	*shard = slices.Insert(*shard, at, entry[:entrySize]...)
	x.count++
}

func (x *recentIndex) replay(r *reader) error {
	return r.table(indexLogTable).ForEach(func(_, logged []byte) error {
		if len(logged)%entrySize != 0 {
			return fmt.Errorf("%w: the index's log is cut short", errDamaged)
		}
		for entry := range slices.Chunk(logged, entrySize) {
			x.set(entry)
		}
		return nil
	})
}

func (x *recentIndex) publish(merged []int, indexed map[indexKey]uint64) {
	for _, i := range merged {
		shard := &x.shards[i]
		x.count -= len(shard.entries) / entrySize
		shard.entries, shard.mergedAt = nil, x.merges.Add(1)
	}
	var entry [entrySize]byte
	for key, seq := range indexed {
		x.set(appendEntry(entry[:0], key, seq))
	}
}

// search returns the entries whose keys start with prefix, of four bytes or more.
func (r *reader) search(prefix []byte) (entries, error) {
	i := shardOf(prefix)
	r.store.memory.Lock()
	shard := &r.store.recent.shards[i]
	recent, moved := slices.Clone(shard.entries.withPrefix(prefix)), shard.mergedAt > r.merges
	r.store.memory.Unlock()
	if moved {
		return nil, errIndexMoved
	}
	return entries(r.blob(indexTable, shardKey(i))).withPrefix(prefix).overlaid(recent), nil
}

// lookup returns the Seq under a key, or zero.
func (t *txn) lookup(key indexKey) uint64 {
	if seq, ok := t.indexed[key]; ok {
		return seq
	}
	shard := shardOf(key[:])
	found := t.store.recent.shards[shard].entries.withPrefix(key[:])
	if len(found) == 0 {
		found = entries(t.blob(indexTable, shardKey(shard))).withPrefix(key[:])
	}
	if len(found) == 0 {
		return 0
	}
	return found.seq()
}

// finishIndex makes room in memory for the transaction's entries, and logs them.
func (t *txn) finishIndex() {
	if len(t.indexed) == 0 {
		return
	}
	// Merging a little more than is added works off any excess, as there is after
	// a start, without one commit having to do it all.
	recent := &t.store.recent
	excess := min(recent.count+len(t.indexed)-recent.limit, 2*len(t.indexed))
	for excess > 0 && len(t.merged) < min(shardCount, 1+len(t.indexed)/16) {
		shard := int(t.position.NextShard)
		if newer := recent.shards[shard].entries; len(newer) > 0 {
			t.putBlob(indexTable, shardKey(shard), entries(t.blob(indexTable, shardKey(shard))).overlaid(newer))
			excess -= len(newer) / entrySize
		}
		t.merged = append(t.merged, shard)
		if t.position.NextShard++; t.position.NextShard == shardCount {
			t.finishLap()
		}
	}
	t.position.LastLog++
	t.put(indexLogTable, numberKey(t.position.LastLog), t.value(func(log []byte) []byte {
		for key, seq := range t.indexed {
			log = appendEntry(log, key, seq)
		}
		return log
	}))
}

func (t *txn) finishLap() {
	if first, _ := t.table(indexLogTable).Cursor().First(); first != nil {
		for n := binary.BigEndian.Uint64(first); n <= t.position.LapStart; n++ {
			t.delete(indexLogTable, numberKey(n))
		}
	}
	t.position.NextShard, t.position.LapStart = 0, t.position.LastLog
}
