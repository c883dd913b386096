package postgres

import (
	"context"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

const (
	// A page is a number of events looked at, not found, so that no query runs
	// long. Pages start small, since most callers stop early.
	firstPage, largestPage = 128, 4096
	// requestBytes bounds the requests that one query brings, unless it is one.
	requestBytes = 4 << 20
)

// List implements [dedupe.Store].
func (s *Store) List(ctx context.Context, q dedupe.Query) iter.Seq2[*event.Event, error] {
	return func(yield func(*event.Event, error) bool) {
		if err := s.list(ctx, q, func(e *event.Event) bool { return yield(e, nil) }); err != nil {
			yield(nil, err)
		}
	}
}

func (s *Store) list(ctx context.Context, q dedupe.Query, yield func(*event.Event) bool) error {
	for size := firstPage; ; size = min(2*size, largestPage) {
		var page []row
		if err := s.read(ctx, requestBytes, func(b *pgx.Batch) { collectRows(queuePage(b, &q, size), &page) }); err != nil || len(page) == 0 {
			return err
		}
		q.After = page[len(page)-1].Seq
		page = slices.DeleteFunc(page, func(r row) bool { return r.damage == nil && !q.Match(r.Event) })
		for len(page) > 0 {
			found, rest, err := s.complete(ctx, &q, page)
			if err != nil {
				return err
			}
			for _, r := range found {
				if r.damage != nil {
					return r.damage
				}
				if q.Match(r.Event) && !yield(r.Event) {
					return nil
				}
			}
			page = rest
		}
	}
}

// complete reads the first rows of a page again with their requests, if the
// query wants them.
func (s *Store) complete(ctx context.Context, q *dedupe.Query, page []row) (found, rest []row, err error) {
	if !q.WithRequest {
		return page, nil, nil
	}
	var seqs []int64
	size := 0
	for rest = page; len(rest) > 0 && size < requestBytes; rest = rest[1:] {
		seqs, size = append(seqs, int64(rest[0].Seq)), size+int(rest[0].size)
	}
	err = s.read(ctx, size, func(b *pgx.Batch) { queueBySeq(b, selectWithRequests, seqs, &found) })
	if q.NewestFirst {
		slices.Reverse(found)
	}
	return found, rest, err
}

// queuePage reads those of the next events that may match, and the last of
// them whether it does or not. The filter's own Match has the final word.
func queuePage(b *pgx.Batch, q *dedupe.Query, size int) *pgx.QueuedQuery {
	beyond, order, last, after := ">", "asc", "max", int64(min(q.After, math.MaxInt64))
	if q.NewestFirst {
		beyond, order, last = "<", "desc", "min"
		if after == 0 {
			after = math.MaxInt64
		}
	}
	var states []int16
	for _, state := range event.States {
		if q.MatchState(state) {
			states = append(states, int16(state))
		}
	}
	args := pgx.NamedArgs{
		"after": after, "size": size, "states": states, "inbox": []byte(q.Inbox),
		"entity": []byte(q.Entity), "tenant": []byte(q.Tenant), "since": nanos(q.Since), "until": int64(math.MaxInt64),
		"finished": nanos(q.DeliveredSince),
	}
	if !q.Until.IsZero() {
		args["until"] = nanos(q.Until)
	}

	var source string
	switch {
	case len(q.IDs) > 0:
		args["lows"], args["highs"] = idRanges(q.IDs)
		source = `select distinct e.seq from unnest(@lows::uuid[], @highs::uuid[]) r (low, high),
			lateral (select seq from webhook_inbox.events where id between r.low and r.high offset 0) e where e.seq %[1]s @after`
	case q.Inbox == "" && len(states) == len(event.States):
		source = `select seq from webhook_inbox.events where seq %[1]s @after`
	default:
		// Each inbox and state is a run of events_by_state. Comparing whole rows
		// keeps the planner from walking the primary key in the hope of a match.
		source = `select e.seq from webhook_inbox.tallies t, lateral (
				select seq from webhook_inbox.events
				where state = t.state and inbox = t.inbox and (state, inbox, seq) %[1]s (t.state, t.inbox, @after)
				order by state %[2]s, inbox %[2]s, seq %[2]s limit @size) e
			where t.events > 0 and t.state = any (@states) and @inbox::bytea in ('', convert_to(t.inbox, 'UTF8'))`
	}
	return b.Queue(fmt.Sprintf(`with page as (`+source+` order by 1 %[2]s limit @size) `+selectEvents+`
		from webhook_inbox.events e
		where seq = any (array(table page)) and (seq = (select %[3]s(seq) from page) or (
			@entity::bytea in ('', entity) and @tenant::bytea in ('', tenant)
			and received_at between @since and @until and since >= @finished))
		order by seq %[2]s`, beyond, order, last), args)
}

// idRanges returns the bounds of the IDs that events known by these names have.
func idRanges(names []string) (lows, highs []pgtype.UUID) {
	for _, name := range names {
		if id, ok := event.ParseID(name); ok {
			lows, highs = append(lows, uuid(id)), append(highs, uuid(id))
		}
		var low, high event.ID
		for i := range high {
			high[i] = math.MaxUint8
		}
		prefix := event.PrefixOf(name)
		copy(low[:], prefix[:])
		copy(high[:], prefix[:])
		lows, highs = append(lows, uuid(low)), append(highs, uuid(high))
	}
	return lows, highs
}
