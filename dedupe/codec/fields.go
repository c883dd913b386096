package codec

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"time"
)

// ErrDamaged is returned for bytes that this package did not write. bbolt has
// no checksums of its own, and a damaged body must not be signed and sent.
var ErrDamaged = errors.New("stored data is damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type writer struct {
	buf   []byte
	start int
}

func (w *writer) number(n int64)    { w.buf = binary.AppendVarint(w.buf, n) }
func (w *writer) fixed(data []byte) { w.buf = append(w.buf, data...) }

func (w *writer) text(text string) {
	w.number(int64(len(text)))
	w.buf = append(w.buf, text...)
}

func (w *writer) time(at time.Time) {
	if at.IsZero() {
		w.number(0)
	} else {
		w.number(at.UnixNano())
	}
}

func (w *writer) finish() []byte {
	return binary.BigEndian.AppendUint32(w.buf, crc32.Checksum(w.buf[w.start:], castagnoli))
}

// verified returns a value's fields, if its checksum holds.
func verified(data []byte) ([]byte, error) {
	end := len(data) - crc32.Size
	if end < 0 || crc32.Checksum(data[:end], castagnoli) != binary.BigEndian.Uint32(data[end:]) {
		return nil, ErrDamaged
	}
	return data[:end], nil
}

func cutBody(fields []byte) (body, rest []byte, err error) {
	size, start := binary.Varint(fields)
	if start <= 0 || size < 0 || size > int64(len(fields)-start) {
		return nil, nil, ErrDamaged
	}
	end := start + int(size)
	return fields[start:end:end], fields[end:], nil
}

// reader returns zeros once it has failed, so that callers check only at the end.
type reader struct {
	data []byte
	// copied is data again: all of a value's strings share this one allocation.
	copied string
	at     int
	failed bool
}

func newReader(data []byte) reader { return reader{data: data, copied: string(data)} }

func (r *reader) fail() {
	r.failed, r.at = true, len(r.data)
}

func (r *reader) number() int64 {
	n, size := binary.Varint(r.data[r.at:])
	if size <= 0 {
		r.fail()
		return 0
	}
	r.at += size
	return n
}

// length reads the length of something that takes at least a byte an item.
func (r *reader) length() int {
	n := r.number()
	if n < 0 || n > int64(len(r.data)-r.at) {
		r.fail()
		return 0
	}
	return int(n)
}

func (r *reader) fixed(into []byte) {
	n := copy(into, r.data[r.at:])
	r.at += n
	if n < len(into) {
		r.fail()
	}
}

func (r *reader) text() string {
	n := r.length()
	r.at += n
	return r.copied[r.at-n : r.at]
}

func (r *reader) time() time.Time {
	if nanos := r.number(); nanos != 0 {
		return time.Unix(0, nanos)
	}
	return time.Time{}
}

func (r *reader) finish() error {
	if r.failed || r.at != len(r.data) {
		return ErrDamaged
	}
	return nil
}
