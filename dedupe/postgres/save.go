package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe/codec"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// draft is a change to one event, which holds only if its row is still as it was.
type draft struct {
	// row is what the event is to become. Saving sets its Seq, stamp and size.
	row
	// was is the zero row if the event is new.
	was     row
	removed bool
	// epoch is the lease that the change depends on, or zero.
	epoch int64
	// newNonces must be unknown to the store.
	newNonces []event.Nonce
	// delivered asks for the event's version to be recorded.
	delivered bool
	// announce is set if the inbox's owner has to hear of the change.
	announce bool
	// saved is set once the change is durable.
	saved bool
}

func draftOf(stored row) *draft {
	d := &draft{row: stored, was: stored}
	d.Event = editable(stored.Event)
	return d
}

func (d *draft) isNew() bool { return d.was.Event == nil }

func (d *draft) changesVersions() bool { return d.Versioned() && (d.delivered || d.removed) }

// columns are the arrays that write_events takes, in schema.sql.
type columns struct {
	inboxNames                           []string
	oldSeqs, oldStamps, oldSizes, epochs []int64
	oldStates, states                    []int16
	ids                                  []pgtype.UUID
	inboxes                              []string
	entities, tenants, records, requests [][]byte
	receivedAts, sinces, dues, sizes     []int64
	hasRequests, announced               []bool
	droppedRequestOf, nonceOf, versionOf []int64
	nonceTokens, nonceBodies, objects    []pgtype.UUID
	versionTypes                         [][]byte
	versionNumbers                       []int64
	versionDeleted                       []bool

	// encoded holds the bytes that the arrays point to.
	encoded []byte
}

func (c *columns) queue(b *pgx.Batch, node, stamp int64, allOrNone bool) *pgx.QueuedQuery {
	return b.Queue(`select webhook_inbox.write_events($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16,
		$17, $18, $19, $20, $21, $22, $23, $24, $25, $26, $27, $28, $29, $30, $31)`,
		node, stamp, allOrNone, c.inboxNames,
		c.oldSeqs, c.oldStamps, c.oldStates, c.oldSizes, c.epochs,
		c.ids, c.inboxes, c.entities, c.tenants, c.receivedAts,
		c.states, c.sinces, c.dues, c.sizes, c.hasRequests, c.records,
		c.announced, c.requests,
		c.droppedRequestOf,
		c.nonceOf, c.nonceTokens, c.nonceBodies,
		c.versionOf, c.objects, c.versionTypes, c.versionNumbers, c.versionDeleted)
}

// reset empties the arrays and keeps their room, unless a large body made it.
func (c *columns) reset() {
	const mostKept = 8 << 20
	if cap(c.encoded) > mostKept {
		*c = columns{}
	}
	empty(&c.inboxNames, &c.inboxes)
	empty(&c.oldSeqs, &c.oldStamps, &c.oldSizes, &c.epochs, &c.receivedAts, &c.sinces, &c.dues, &c.sizes)
	empty(&c.droppedRequestOf, &c.nonceOf, &c.versionOf, &c.versionNumbers)
	empty(&c.oldStates, &c.states)
	empty(&c.ids, &c.nonceTokens, &c.nonceBodies, &c.objects)
	empty(&c.entities, &c.tenants, &c.records, &c.requests, &c.versionTypes)
	empty(&c.hasRequests, &c.announced, &c.versionDeleted)
	empty(&c.encoded)
}

// empty leaves no slice nil, which pgx would send as null.
func empty[T any](arrays ...*[]T) {
	for _, array := range arrays {
		*array = slices.Grow((*array)[:0], 1)
	}
}

// keep takes c.encoded with something appended, and returns that.
func (c *columns) keep(extended []byte) []byte {
	added := extended[len(c.encoded):]
	c.encoded = extended
	return added
}

func (c *columns) text(text string) []byte { return c.keep(append(c.encoded, text...)) }

func (c *columns) add(d *draft) {
	position := int64(len(c.ids) + 1)
	var (
		request  []byte
		oldState event.State
	)
	if d.isNew() {
		if d.HasRequest = d.HasRequest && d.Request != nil; d.HasRequest {
			request = c.keep(codec.AppendRequest(c.encoded, d.Request))
		}
		d.Seq, d.requestSize = 0, int64(len(request))
	} else {
		oldState = d.was.State
		if d.was.HasRequest && (d.removed || !d.HasRequest) {
			c.droppedRequestOf, d.requestSize = append(c.droppedRequestOf, position), 0
		}
	}
	record := c.keep(codec.AppendEvent(c.encoded, d.Event))
	d.size = int64(len(record)) + d.requestSize
	state, since, nonces := d.State, d.FinishedAt, d.newNonces
	if d.removed {
		state, nonces = 0, d.Nonces
	} else if state == event.Pending {
		since = d.PendingSince()
	}

	if !slices.Contains(c.inboxNames, d.Inbox) {
		c.inboxNames = append(c.inboxNames, d.Inbox)
	}
	c.oldSeqs, c.oldStamps, c.epochs = append(c.oldSeqs, int64(d.Seq)), append(c.oldStamps, d.was.stamp), append(c.epochs, d.epoch)
	c.oldStates, c.oldSizes = append(c.oldStates, int16(oldState)), append(c.oldSizes, d.was.size)
	c.states, c.sizes = append(c.states, int16(state)), append(c.sizes, d.size)
	c.ids, c.inboxes = append(c.ids, uuid(d.ID)), append(c.inboxes, d.Inbox)
	c.entities, c.tenants = append(c.entities, c.text(d.Entity)), append(c.tenants, c.text(d.Tenant))
	c.receivedAts, c.sinces, c.dues = append(c.receivedAts, nanos(d.ReceivedAt)), append(c.sinces, nanos(since)), append(c.dues, nanos(d.Due))
	c.records, c.requests = append(c.records, record), append(c.requests, request)
	c.hasRequests, c.announced = append(c.hasRequests, d.HasRequest), append(c.announced, d.announce)
	for _, nonce := range nonces {
		c.nonceOf = append(c.nonceOf, position)
		c.nonceTokens, c.nonceBodies = append(c.nonceTokens, uuid(tokenOf(d.Event, nonce))), append(c.nonceBodies, uuid(nonce.Body))
	}
	if d.changesVersions() {
		c.versionOf, c.objects = append(c.versionOf, position), append(c.objects, uuid(objectOf(d.Event)))
		c.versionTypes, c.versionNumbers = append(c.versionTypes, c.text(d.Type)), append(c.versionNumbers, d.Version)
		c.versionDeleted = append(c.versionDeleted, d.Deleted)
	}
}

// save writes drafts in one transaction, marks those that held as saved, and
// tells this node's leases of them. It returns how many held.
func (w *writer) save(drafts []*draft, allOrNone bool) (int, error) {
	if len(drafts) == 0 {
		return 0, nil
	}
	node, stamp := w.store.node, randomID()
	w.columns.reset()
	for _, d := range drafts {
		w.columns.add(d)
	}
	var objects []pgtype.UUID
	for _, d := range drafts {
		if d.isNew() && d.State == event.Pending && d.Versioned() {
			objects = append(objects, uuid(objectOf(d.Event)))
		}
	}
	watches := map[*lease]*watch{}
	for _, inbox := range w.columns.inboxNames {
		if l := node.leaseOf(inbox); l != nil {
			watches[l] = l.watch()
		}
	}

	var seqs []int64
	delivered := versions{}
	err := transact(context.Background(), w.store.core, len(w.columns.encoded), func(b *pgx.Batch) {
		scanRow(w.columns.queue(b, node.id, stamp, allOrNone), &seqs)
		if len(watches) > 0 {
			queueVersions(b, objects, delivered)
		}
		w.queueLiveBytes(b)
	})
	w.store.noteWrite(err)
	saved := 0
	for i, seq := range seqs {
		if err == nil && seq != 0 {
			drafts[i].Seq, drafts[i].stamp, drafts[i].saved = uint64(seq), stamp, true
			saved++
		}
	}
	for l, watch := range watches {
		l.hearOwn(watch, drafts, delivered)
	}
	return saved, err
}
