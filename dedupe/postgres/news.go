package postgres

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe"
)

const (
	// newsPage is how many of a lease's rows of news one sweep reads.
	newsPage = 256
	// sweepGap lets news gather while other nodes are busy.
	sweepGap = 2 * time.Millisecond
)

// bulletin is a row of the news table.
type bulletin struct {
	stamp           int64
	seqs            []int64
	versionsChanged bool
}

// report is what a sweep finds for one lease.
type report struct {
	// deleted has the stamps that the lease had heard before.
	deleted      []int64
	held, paused bool
	bulletins    []bulletin
}

func (n *node) followNews(ctx context.Context) {
	for n.newsBell.wait(ctx, n.sweepInterval()) {
		if err := n.sweep(ctx); err != nil {
			sleep(ctx, retryPause)
			n.newsBell.ring()
		}
		sleep(ctx, sweepGap)
	}
}

// sweep deletes the news that this node's leases have heard, and reads the rest.
// It keeps no position: commits do not become visible in any known order.
func (n *node) sweep(ctx context.Context) error {
	leases := n.held()
	if len(leases) == 0 {
		return nil
	}
	var epochs, heardEpochs, heardStamps []int64
	reports := map[int64]*report{}
	for _, l := range leases {
		r := &report{deleted: l.beginSweep()}
		epochs, reports[l.epoch] = append(epochs, l.epoch), r
		for _, stamp := range r.deleted {
			heardEpochs, heardStamps = append(heardEpochs, l.epoch), append(heardStamps, stamp)
		}
	}
	var (
		b      pgx.Batch
		epoch  int64
		paused bool
		news   bulletin
	)
	if len(heardStamps) > 0 {
		b.Queue(`delete from webhook_inbox.news n using unnest($1::bigint[], $2::bigint[]) h (epoch, stamp)
			where n.epoch = h.epoch and n.stamp = h.stamp`, heardEpochs, heardStamps)
	}
	eachRow(b.Queue(`select i.epoch, i.paused, coalesce(n.stamp, 0), n.seqs, coalesce(n.versions_changed, false)
		from webhook_inbox.inboxes i left join lateral (select * from webhook_inbox.news where epoch = i.epoch limit $2) n on true
		where i.epoch = any ($1)`, epochs, newsPage), []any{&epoch, &paused, &news.stamp, &news.seqs, &news.versionsChanged}, func() {
		r := reports[epoch]
		if r.held, r.paused = true, paused; news.stamp != 0 {
			r.bulletins = append(r.bulletins, news)
		}
		news.seqs = nil
	})
	askedAt := time.Now()
	if err := send(ctx, n.store.core, 0, &b); err != nil {
		return err
	}
	for _, l := range leases {
		if r := reports[l.epoch]; !r.held {
			l.end(dedupe.ErrLeaseLost)
		} else if l.hear(r, askedAt) {
			n.newsBell.ring()
		}
	}
	return nil
}

// beginSweep returns the stamps of the news that the lease has heard.
func (l *lease) beginSweep() []int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sweepsBegun++
	return slices.Collect(maps.Keys(l.heard))
}

// hear acts on a sweep's report, and reports whether the next should follow at
// once: there is more to read, or someone waits for a pause to be heard.
func (l *lease) hear(r *report, askedAt time.Time) (again bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, stamp := range r.deleted {
		delete(l.heard, stamp)
	}
	for _, news := range r.bulletins {
		if l.heard[news.stamp] {
			continue
		}
		l.heard[news.stamp] = true
		again = again || len(news.seqs) == 0
		for _, seq := range news.seqs {
			l.cache.evict(uint64(seq))
		}
		if news.versionsChanged {
			l.cache.clear()
		}
		if l.ended == nil {
			l.unread = append(l.unread, news.seqs...)
		}
	}
	more := len(r.bulletins) == newsPage
	if paused := r.paused || (l.paused && more); len(l.unread)+len(l.tickets) > 0 || l.paused != paused {
		l.paused = paused
		l.wake.ring()
	}
	if !more {
		l.heardAt, l.sweepHeard = askedAt, l.sweepsBegun
	}
	return again || more
}

// sweepInterval is short when no notification can be counted on.
func (n *node) sweepInterval() time.Duration {
	if n.listening.Load() {
		return n.timing.sweep
	}
	return n.timing.sweep / 10
}

var errPooled = errors.New("the connection goes through a pooler")

func (n *node) keepListening(ctx context.Context) {
	for !errors.Is(n.listen(ctx), errPooled) && sleep(ctx, retryPause) {
		n.newsBell.ring()
	}
	if ctx.Err() == nil {
		n.store.log.Info("PostgreSQL is behind a pooler, so this node polls for other nodes' events", zap.Duration("interval", n.sweepInterval()))
	}
}

// listen rings the bells until its connection fails. A notification names the
// node that has news, or is empty when an inbox has been released.
func (n *node) listen(ctx context.Context) error {
	conn, err := pgx.ConnectConfig(ctx, n.store.core.Config().ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	bounded, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if pooled, err := isPooled(bounded, conn); err != nil || pooled {
		return cmp.Or(err, errPooled)
	}
	if _, err := conn.Exec(bounded, `listen webhook_inbox`); err != nil {
		return err
	}
	n.listening.Store(true)
	defer n.listening.Store(false)
	for name := strconv.FormatInt(n.id, 10); ; {
		notification, err := conn.WaitForNotification(ctx)
		switch {
		case err != nil:
			return err
		case notification.Payload == name:
			n.newsBell.ring()
		case notification.Payload == "":
			n.leaseBell.ring()
		}
	}
}
