package bolt

import (
	"encoding/binary"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe/codec"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// reader is a transaction, as far as reading goes.
type reader struct {
	store  *Store
	tx     *bbolt.Tx
	tables [tableCount]*bbolt.Bucket
	// merges is how many merges of the index the transaction is sure to see.
	merges uint64
	key    []byte
}

// record is an event as it lies on its shelf.
type record struct {
	event.Event
	shelf table
	// size is what it counts for in its ledger, and requestSize a part of that.
	size, requestSize uint64
}

// view runs read, perhaps more than once, in a transaction that must be short.
func (s *Store) view(read func(*reader) error) error {
	s.file.RLock()
	defer s.file.RUnlock()
	if s.isClosed() {
		return dedupe.ErrClosed
	}
	for {
		r := &reader{store: s, merges: s.recent.merges.Load()}
		err := guarded(func() error {
			return s.db.View(func(tx *bbolt.Tx) error {
				r.tx = tx
				return read(r)
			})
		})
		if !errors.Is(err, errIndexMoved) {
			return err
		}
	}
}

func (r *reader) table(t table) *bbolt.Bucket {
	if r.tables[t] == nil {
		r.tables[t] = r.tx.Bucket(tableNames[t])
		if t != pendingShelf { // which also shrinks, and would be merged at every commit
			r.tables[t].FillPercent = 1
		}
	}
	return r.tables[t]
}

func (r *reader) blob(t table, key []byte) []byte {
	if bucket := r.table(t).Bucket(key); bucket != nil {
		return bucket.Get(blobKey)
	}
	return nil
}

// recordKey's result holds until the next call.
func (r *reader) recordKey(inbox string, seq uint64) []byte {
	r.key = appendRecordKey(r.key[:0], inbox, seq)
	return r.key
}

// find returns an event's record, or nil.
func (r *reader) find(inbox string, seq uint64) (*record, error) {
	for shelf := range shelfCount {
		if rec, err := r.findOn(shelf, inbox, seq); rec != nil || err != nil {
			return rec, err
		}
	}
	return nil, nil
}

func (r *reader) findOn(shelf table, inbox string, seq uint64) (*record, error) {
	value := r.table(shelf).Get(r.recordKey(inbox, seq))
	if value == nil {
		return nil, nil
	}
	rec := new(record)
	if err := rec.read(shelf, seq, value); err != nil {
		return nil, err
	}
	return rec, nil
}

func (rec *record) read(shelf table, seq uint64, value []byte) error {
	requestSize, n := binary.Uvarint(value)
	if err := codec.ReadEvent(value[max(n, 0):], &rec.Event); err != nil {
		return fmt.Errorf("record %d: %w", seq, err)
	}
	rec.Seq, rec.shelf, rec.requestSize, rec.size = seq, shelf, requestSize, requestSize+uint64(len(value))
	return nil
}
