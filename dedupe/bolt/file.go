package bolt

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe/codec"
)

const (
	// lockWait covers a predecessor that is just exiting.
	lockWait = 2 * time.Second
	// initialMap spares most stores the pause of mapping their file again.
	initialMap = min(16<<30, math.MaxInt/4)
)

var errDamaged = codec.ErrDamaged

// guarded turns bbolt's panics on a damaged file, and faults in its memory map,
// into errors.
func guarded(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return f()
}

// unfinishedSuffix marks a file that is being made to take the store's name. It
// is removed at the next start.
const unfinishedSuffix = ".compacting"

// createFile gives a new store its name only once it is whole, so that a crash
// cannot leave a damaged one for a person to remove.
func createFile(path string) error {
	if _, err := os.Lstat(path); err == nil {
		return nil
	}
	unfinished := path + unfinishedSuffix
	_ = os.Remove(unfinished) // if it is in the way, opening it says so
	db, err := openFile(unfinished)
	if err != nil {
		return err
	}
	// Unlike a rename, this cannot replace a store that another process has just
	// made. On a file system without links, the store is then created in place.
	_ = os.Link(unfinished, path)
	return db.Close()
}

// syncCommit makes a commit durable whose last sync has failed or never came. Its
// meta page is written again, because the kernel does not retry a failed write.
func syncCommit(path string, id, pageSize int) error {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	meta, offset := make([]byte, pageSize), int64(id%2*pageSize)
	if _, err = file.ReadAt(meta, offset); err == nil {
		_, err = file.WriteAt(meta, offset)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// openFile opens or creates a store's file, and locks it.
func openFile(path string) (*bbolt.DB, error) {
	if file, err := os.Stat(path); err == nil && file.Size() > 0 {
		if file.IsDir() {
			return nil, errors.New("it is a directory: name a file in it, such as inbox.db")
		}
		db, err := openAs(path, true, inspect)
		if err != nil {
			return nil, err
		}
		if err := db.Close(); err != nil {
			return nil, err
		}
	}
	return openAs(path, false, ensureLayout)
}

// inspect meets, where a panic can be caught, the damage that bbolt would meet
// in a goroutine of its own when it searches a file for its free pages.
func inspect(db *bbolt.DB) error {
	return db.View(func(tx *bbolt.Tx) error {
		var p position
		if meta := tx.Bucket(tableNames[metaTable]); meta != nil && p.read(meta) == nil && p.Unlisted > 0 {
			tx.Cursor().Bucket().Stats()
		}
		return checkLayout(tx)
	})
}

func openAs(path string, readOnly bool, prepare func(*bbolt.DB) error) (db *bbolt.DB, err error) {
	var file *os.File
	options := &bbolt.Options{
		ReadOnly:     readOnly,
		Timeout:      lockWait,
		FreelistType: bbolt.FreelistMapType,
		// Opening must write nothing. Each commit decides this anew.
		NoFreelistSync: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (opened *os.File, err error) {
			file, err = os.OpenFile(name, flag, mode)
			return file, err
		},
	}
	if runtime.GOOS != "windows" { // where the file would grow to the size of the map
		options.InitialMmapSize = initialMap
	}
	err = guarded(func() (err error) {
		if db, err = bbolt.Open(path, 0o600, options); err != nil {
			return err
		}
		db.NoFreelistSync = false
		if err := checkFile(db, file); err != nil {
			return err
		}
		return prepare(db)
	})
	switch {
	case err == nil:
		return db, nil
	case db != nil:
		db.Close()
	case file != nil:
		file.Close()
	}
	return nil, err
}

func checkFile(db *bbolt.DB, file *os.File) error {
	opened, err := file.Stat()
	if err != nil {
		return err
	}
	// The lock's holder may have compacted the file while we waited, leaving us
	// with the old one, which has no name any more.
	if named, err := os.Stat(file.Name()); err != nil || !os.SameFile(opened, named) {
		return bolterrors.ErrTimeout
	}
	return db.View(func(tx *bbolt.Tx) error {
		if opened.Size() < tx.Size() {
			return fmt.Errorf("%w: the file is cut short, at %d of %d bytes", errDamaged, opened.Size(), tx.Size())
		}
		return nil
	})
}

// advise adds to a failure to open what the operator can do about it.
func advise(err error) error {
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return errors.New("another process has it locked: stop that one, or give this one its own `store bolt PATH`")
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w: Caddy's user must be able to write to the file and its folder", err)
	case errors.Is(err, errDamaged), errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum):
		return fmt.Errorf("%w: the file is damaged or is no store, and has been left as it is; move it aside, start again, and `caddy inbox import` a backup", err)
	}
	return err
}

// syncNames makes durable the names in dir and, up to and including top, in its
// parents. bbolt syncs only the file.
func syncNames(dir, top string) error {
	if runtime.GOOS == "windows" { // which cannot, and has no need to
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	if err := errors.Join(folder.Sync(), folder.Close()); err != nil || dir == top {
		return err
	}
	return syncNames(filepath.Dir(dir), top)
}

// existingParent returns dir, or the nearest folder above it that exists.
func existingParent(dir string) string {
	if _, err := os.Stat(dir); err == nil || dir == filepath.Dir(dir) {
		return dir
	}
	return existingParent(filepath.Dir(dir))
}
