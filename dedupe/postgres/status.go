package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/event"
)

// Stats implements [dedupe.Store].
func (s *Store) Stats(ctx context.Context) (dedupe.Stats, error) {
	stats := dedupe.Stats{Inboxes: map[string]dedupe.InboxStats{}}
	var (
		name   string
		state  int16
		tally  dedupe.Tally
		oldest *int64
	)
	edit := func(change func(*dedupe.InboxStats)) {
		inbox, ok := stats.Inboxes[name]
		if !ok {
			inbox.States = map[event.State]dedupe.Tally{}
		}
		change(&inbox)
		stats.Inboxes[name] = inbox
	}
	err := s.read(ctx, 0, func(b *pgx.Batch) {
		eachRow(b.Queue(`select inbox, state, events, bytes, case when state = 1 then
				(select since from webhook_inbox.events where state = 1 and inbox = t.inbox order by since limit 1) end
			from webhook_inbox.tallies t where events > 0`), []any{&name, &state, &tally.Events, &tally.Bytes, &oldest}, func() {
			stats.LiveBytes += tally.Bytes
			edit(func(inbox *dedupe.InboxStats) {
				if inbox.States[event.State(state)] = tally; oldest != nil {
					inbox.OldestPending = time.Unix(0, *oldest)
				}
			})
		})
		eachRow(b.Queue(`select name from webhook_inbox.inboxes where paused`), []any{&name}, func() {
			edit(func(inbox *dedupe.InboxStats) { inbox.Paused = true })
		})
		scanRow(b.Queue(`select sum(pg_total_relation_size(('webhook_inbox.' || name)::regclass))::bigint
			from unnest(array['events', 'requests', 'versions', 'nonces']) name`), &stats.DiskBytes)
	})
	return stats, err
}

// change runs a transaction that changes no event.
func (s *Store) change(ctx context.Context, queue func(*pgx.Batch)) error {
	if err := s.begin(); err != nil {
		return err
	}
	defer s.calls.Done()
	return transact(ctx, s.readers, 0, queue)
}

// SetPaused implements [dedupe.Store]. It returns once the owner has heard, or
// has been silent for so long that it sends nothing without asking first.
func (s *Store) SetPaused(ctx context.Context, inbox string, paused bool) error {
	var epoch int64
	stamp := randomID()
	err := s.change(ctx, func(b *pgx.Batch) {
		b.Queue(`insert into webhook_inbox.inboxes (name, paused) values ($1, $2) on conflict (name) do update set paused = $2`, inbox, paused)
		scanRow(b.Queue(`insert into webhook_inbox.news (epoch, stamp)
			select epoch, $2 from webhook_inbox.inboxes where name = $1 and epoch is not null and expires_at > now()
			returning epoch`, inbox, stamp), &epoch)
		b.Queue(`select pg_notify('webhook_inbox', owner::text) from webhook_inbox.inboxes where name = $1 and owner is not null`, inbox)
	})
	if err != nil || epoch == 0 {
		return err
	}
	s.node.newsBell.ring()
	ctx, cancel := context.WithTimeout(ctx, s.node.timing.trust)
	defer cancel()
	for unheard := true; unheard && err == nil && sleep(ctx, 10*time.Millisecond); {
		err = s.read(ctx, 0, func(b *pgx.Batch) {
			scanRow(b.Queue(`select exists (select from webhook_inbox.news where epoch = $1 and stamp = $2)`, epoch, stamp), &unheard)
		})
	}
	// The setting is durable, however the wait has ended.
	return nil
}

// SwapNote implements [dedupe.Store].
func (s *Store) SwapNote(ctx context.Context, name, value string) (string, error) {
	var previous []byte
	err := s.change(ctx, func(b *pgx.Batch) {
		b.Queue(`select pg_advisory_xact_lock(hashtext('webhook_inbox.notes'), hashtext($1::bytea::text))`, []byte(name))
		scanRow(b.Queue(`delete from webhook_inbox.notes where name = $1 returning value`, []byte(name)), &previous)
		if value != "" {
			b.Queue(`insert into webhook_inbox.notes values ($1, $2)`, []byte(name), []byte(value))
		}
	})
	return string(previous), err
}

// Notes implements [dedupe.Store].
func (s *Store) Notes(ctx context.Context, prefix string) (map[string]string, error) {
	var name, value []byte
	notes := map[string]string{}
	err := s.read(ctx, 0, func(b *pgx.Batch) {
		query := b.Queue(`select name, value from webhook_inbox.notes where position($1::bytea in name) = 1`, []byte(prefix))
		eachRow(query, []any{&name, &value}, func() { notes[string(name)] = string(value) })
	})
	return notes, err
}
