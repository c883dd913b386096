package bolt

import (
	"math"

	"go.etcd.io/bbolt"
)

// cursor walks one inbox's part of a shelf.
type cursor struct {
	bolt      *bbolt.Cursor
	shelf     table
	inbox     string
	backwards bool
	// seq is zero at the end.
	seq   uint64
	value []byte
}

// cursor starts at the first record past after, or if that is zero, at one end.
func (r *reader) cursor(shelf table, inbox string, after uint64, backwards bool) *cursor {
	c := &cursor{bolt: r.table(shelf).Cursor(), shelf: shelf, inbox: inbox, backwards: backwards}
	if !backwards {
		c.land(c.bolt.Seek(r.recordKey(inbox, after+1)))
		return c
	}
	if after == 0 {
		after = math.MaxUint64
	}
	if beyond, _ := c.bolt.Seek(r.recordKey(inbox, after)); beyond == nil {
		c.land(c.bolt.Last())
	} else {
		c.land(c.bolt.Prev())
	}
	return c
}

func (c *cursor) land(key, value []byte) { c.seq, c.value = seqIn(key, c.inbox), value }

func (c *cursor) advance() {
	if c.backwards {
		c.land(c.bolt.Prev())
	} else {
		c.land(c.bolt.Next())
	}
}

func (c *cursor) read(rec *record) error { return rec.read(c.shelf, c.seq, c.value) }

// cursors is a container/heap that merges several into the order of Seq.
type cursors []*cursor

func (c cursors) Len() int           { return len(c) }
func (c cursors) Less(i, j int) bool { return (c[i].seq < c[j].seq) != c[i].backwards }
func (c cursors) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *cursors) Push(added any)    { *c = append(*c, added.(*cursor)) }

func (c *cursors) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
