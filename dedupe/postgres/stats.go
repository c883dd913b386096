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
