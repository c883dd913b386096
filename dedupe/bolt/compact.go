package bolt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe"
)

// A bbolt file never shrinks, so one that is mostly free space is copied into a
// new one. Writes go on meanwhile, and the keys they touch are copied again. They
// wait only for the last few of those, and for the new file to take the name.

const (
	// A file is compacted when this much, and two thirds of it, is free.
	minReclaimed = 32 << 20
	// copyBytes is the size of one step of the copy.
	copyBytes = 4 << 20
	// fewKeys are copied with writes stopped. So are any that are left after
	// catchUps rounds, so that a busy store is compacted too.
	fewKeys  = 512
	catchUps = 16
	// compactionBackoff spares a disk that has no room for the copy.
	compactionBackoff = time.Hour
)

type tableKey struct {
	table table
	key   string
}

func (s *Store) compactionPath() string { return s.path + unfinishedSuffix }

func (s *Store) compactIfSparse(ctx context.Context) error {
	var size, free int64
	err := s.view(func(r *reader) error {
		stats := s.db.Stats()
		size, free = r.tx.Size(), int64(stats.FreeAlloc)
		return nil
	})
	if err != nil || free < minReclaimed || free < size/3*2 || time.Now().Before(s.compactAfter) {
		return err
	}
	if err := s.compact(ctx); err != nil {
		s.compactAfter = time.Now().Add(compactionBackoff)
		return fmt.Errorf("compacting the store %s: %w", s.path, err)
	}
	return nil
}

func (s *Store) compact(ctx context.Context) error {
	fresh, err := openFile(s.compactionPath())
	if err != nil {
		return errors.Join(err, os.Remove(s.compactionPath()))
	}
	s.takeTouched(map[tableKey]struct{}{})
	defer s.takeTouched(nil)
	old, err := s.moveTo(ctx, fresh)
	if err != nil {
		return errors.Join(err, fresh.Close(), os.Remove(s.compactionPath()))
	}
	return old.Close()
}

// moveTo makes fresh the store's file, and returns the old one.
func (s *Store) moveTo(ctx context.Context, fresh *bbolt.DB) (*bbolt.DB, error) {
	for t := range tableCount {
		if err := s.copyTable(ctx, fresh, t); err != nil {
			return nil, err
		}
	}
	for range catchUps {
		touched := s.takeTouched(map[tableKey]struct{}{})
		if err := s.copyKeys(fresh, touched); err != nil {
			return nil, err
		}
		if len(touched) <= fewKeys {
			break
		}
	}

	s.writing.Lock()
	defer s.writing.Unlock()
	if s.isClosed() {
		return nil, dedupe.ErrClosed
	}
	identity, err := os.Stat(s.compactionPath())
	if err := cmp.Or(err, s.checkName(), s.copyKeys(fresh, s.touched)); err != nil {
		return nil, err
	}
	if err := os.Rename(s.compactionPath(), s.path); err != nil {
		return nil, err
	}
	s.file.Lock()
	defer s.file.Unlock()
	old := s.db
	s.db, s.identity, s.unsyncedName = fresh, identity, true
	return old, nil
}

func (s *Store) takeTouched(next map[tableKey]struct{}) map[tableKey]struct{} {
	s.writing.Lock()
	defer s.writing.Unlock()
	touched := s.touched
	s.touched = next
	return touched
}

// copyStep runs step with a view of the store and a transaction on fresh.
func (s *Store) copyStep(fresh *bbolt.DB, step func(from, to *reader) error) error {
	return s.view(func(from *reader) error {
		return fresh.Update(func(tx *bbolt.Tx) error { return step(from, &reader{tx: tx}) })
	})
}

func (s *Store) copyTable(ctx context.Context, fresh *bbolt.DB, t table) (err error) {
	for next := []byte{}; next != nil && err == nil; {
		err = s.copyStep(fresh, func(from, to *reader) error {
			cursor := from.table(t).Cursor()
			key, _ := cursor.Seek(next)
			for copied := 0; key != nil && copied < copyBytes; key, _ = cursor.Next() {
				size, err := copyKey(from, to, t, key)
				if err != nil {
					return err
				}
				copied += size
			}
			next = slices.Clone(key)
			return ctx.Err()
		})
	}
	return err
}

func (s *Store) copyKeys(fresh *bbolt.DB, touched map[tableKey]struct{}) (err error) {
	// In order, since bbolt is slow to take many keys out of it in one transaction.
	keys := slices.SortedFunc(maps.Keys(touched), func(a, b tableKey) int { return strings.Compare(a.key, b.key) })
	for len(keys) > 0 && err == nil {
		err = s.copyStep(fresh, func(from, to *reader) error {
			for copied := 0; len(keys) > 0 && copied < copyBytes; keys = keys[1:] {
				size, err := copyKey(from, to, keys[0].table, []byte(keys[0].key))
				if err != nil {
					return err
				}
				copied += size
			}
			return nil
		})
	}
	return err
}

// copyKey makes a key be in one file as it is in the other, or is not.
func copyKey(from, to *reader, t table, key []byte) (size int, err error) {
	if t != packsTable && t != indexTable {
		value := from.table(t).Get(key)
		if value == nil {
			return len(key), to.table(t).Delete(key)
		}
		return len(key) + len(value), to.table(t).Put(key, value)
	}
	if from.table(t).Bucket(key) != nil {
		value := from.blob(t, key)
		return len(key) + len(value), putBlob(to.table(t), key, value)
	}
	if err := to.table(t).DeleteBucket(key); !errors.Is(err, bolterrors.ErrBucketNotFound) {
		return len(key), err
	}
	return len(key), nil
}
