package bolt

import (
	"path/filepath"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe/storetest"
)

func TestSpecification(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() dedupe.Store {
		path := newPath(t)
		return func() dedupe.Store { return mustOpen(t, path) }
	})
}

// With hardly any room in memory, every few commits merge a whole lap of shards.
func TestSpecificationWithTheIndexOnDisk(t *testing.T) {
	storetest.Run(t, func(t *testing.T) func() dedupe.Store {
		path := newPath(t)
		return func() dedupe.Store {
			s := mustOpen(t, path)
			s.recent.limit = 0
			return s
		}
	})
}

// newPath returns a place for a store, whose file is checked when the test ends.
func newPath(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "inbox.db")
	t.Cleanup(func() {
		db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
		if err != nil {
			t.Fatalf("reopening the file: %v", err)
		}
		defer db.Close()
		_ = db.View(func(tx *bbolt.Tx) error {
			for err := range tx.Check() {
				t.Errorf("the file is inconsistent: %v", err)
			}
			return nil
		})
	})
	return path
}

func mustOpen(t testing.TB, path string) *Store {
	t.Helper()
	s, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}
