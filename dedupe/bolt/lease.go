package bolt

import (
	"cmp"
	"context"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe/codec"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// lease implements [dedupe.Lease]. There is no other node, so it lasts until it
// is released.
type lease struct {
	store    *Store
	inbox    string
	wake     chan struct{}
	released chan struct{}

	// backlogAt is the last Seq reported of the backlog. Only Next uses these two.
	backlogAt   uint64
	backlogRead bool

	// tickets is guarded by the store's memory lock.
	tickets []event.Ticket
}

// Own implements [dedupe.Store].
func (s *Store) Own(ctx context.Context, inbox string) (dedupe.Lease, error) {
	l := &lease{store: s, inbox: inbox, wake: make(chan struct{}, 1), released: make(chan struct{})}
	for !s.isClosed() {
		s.memory.Lock()
		holder := s.leases[inbox]
		if holder == nil {
			s.leases[inbox] = l
		}
		s.memory.Unlock()
		if holder == nil {
			return l, nil
		}
		select {
		case <-holder.released:
		case <-s.closed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	return nil, dedupe.ErrClosed
}

// announce is called with the store's memory lock held.
func (l *lease) announce(tickets []event.Ticket) {
	if l.tickets == nil {
		l.tickets = tickets
	} else {
		l.tickets = append(l.tickets, tickets...)
	}
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *lease) Next(ctx context.Context) (news dedupe.News, err error) {
	if l.backlogRead {
		select {
		case <-l.wake:
		case <-l.released:
		case <-l.store.closed:
			return news, dedupe.ErrClosed
		case <-ctx.Done():
		}
	} else if news.Tickets, err = l.readBacklog(); err != nil {
		return news, err
	}
	if err := cmp.Or(l.check(), ctx.Err()); err != nil {
		return dedupe.News{}, err
	}
	l.store.memory.Lock()
	defer l.store.memory.Unlock()
	if news.Tickets == nil {
		news.Tickets = l.tickets
	} else {
		news.Tickets = append(news.Tickets, l.tickets...)
	}
	l.tickets = nil
	news.Partial, news.Paused = !l.backlogRead, l.store.ledgers[l.inbox].paused
	return news, nil
}

func (l *lease) readBacklog() (tickets []event.Ticket, err error) {
	err = l.store.view(func(r *reader) error {
		var rec record
		c := r.cursor(pendingShelf, l.inbox, l.backlogAt, false)
		for ; c.seq != 0 && len(tickets) < pageScanned; c.advance() {
			// A damaged record holds up no other, and is reported when it is loaded.
			if c.read(&rec) != nil {
				rec.Event = event.Event{Seq: c.seq, Standing: event.Standing{Failures: 1}}
			}
			tickets, l.backlogAt = append(tickets, rec.Ticket()), c.seq
		}
		l.backlogRead = c.seq == 0
		return nil
	})
	return tickets, err
}

func (l *lease) Load(_ context.Context, seq uint64, turn uint32) (e *event.Event, versions []event.Version, err error) {
	if err := l.check(); err != nil {
		return nil, nil, err
	}
	l.store.memory.Lock()
	e = l.store.handOff.take(seq)
	l.store.memory.Unlock()
	err = l.store.view(func(r *reader) (err error) {
		if e == nil || e.Turn != turn || e.Inbox != l.inbox {
			if e, err = r.loadPending(l.inbox, seq, turn); err != nil {
				return err
			}
		}
		versions, err = r.versions(e)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return e, versions, nil
}

func (r *reader) loadPending(inbox string, seq uint64, turn uint32) (*event.Event, error) {
	rec, err := r.findOn(pendingShelf, inbox, seq)
	if rec == nil || rec.Turn != turn {
		return nil, cmp.Or(err, dedupe.ErrNotFound)
	}
	return &rec.Event, r.loadRequest(&rec.Event)
}

func (l *lease) Settle(outcome event.Outcome, urgent bool, done func(error)) {
	settle := func(t *txn) error { return t.settle(l.inbox, &outcome) }
	if err := l.check(); err != nil {
		go done(err)
	} else if !l.store.writer.Submit(write{settle, done}, codec.TypicalEventSize, urgent) {
		go done(dedupe.ErrClosed)
	}
}

func (l *lease) check() error {
	select {
	case <-l.released:
		return dedupe.ErrLeaseLost
	default:
		return nil
	}
}

func (*lease) SetAppDown(bool) {}

func (l *lease) Release() {
	l.store.memory.Lock()
	defer l.store.memory.Unlock()
	if l.store.leases[l.inbox] == l {
		delete(l.store.leases, l.inbox)
		close(l.released)
	}
}
