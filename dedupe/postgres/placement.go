package postgres

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe"
)

// cluster is how one node sees the others.
type cluster struct {
	self int64
	// load counts the inboxes that each node owns or has been offered.
	load map[int64]int
	// candidates has the live nodes that wait for each inbox.
	candidates map[string][]candidate
}

type candidate struct {
	node int64
	// sinceFailure is zero if the node never gave up the inbox for want of an app.
	sinceFailure time.Duration
}

// successor returns the node that should have an inbox of this one's, or zero.
func (c *cluster) successor(inbox string, appDown bool, t timing) int64 {
	longAgo := t.forgive
	if appDown {
		longAgo = t.retry
	}
	fit := slices.DeleteFunc(slices.Clone(c.candidates[inbox]), func(other candidate) bool {
		// Between loads that differ by one, a move would only swap them.
		return (other.sinceFailure != 0 && other.sinceFailure < longAgo) || (!appDown && c.load[other.node]+1 >= c.load[c.self])
	})
	if len(fit) == 0 {
		return 0
	}
	// Whoever failed longest ago goes first, so that every node gets its turn.
	untried := func(other candidate) time.Duration { return min(cmp.Or(other.sinceFailure, t.forgive), t.forgive) }
	return slices.MinFunc(fit, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(untried(b), untried(a)), cmp.Compare(c.load[a.node], c.load[b.node]), cmp.Compare(a.node, b.node))
	}).node
}

func (c *cluster) move(to int64) {
	c.load[c.self]--
	c.load[to]++
}

// rearrange takes the free inboxes that the node waits for, and asks for those
// of its own that belong elsewhere to be handed over.
func (n *node) rearrange(ctx context.Context, leases []*lease, waiting map[string]time.Duration) error {
	c := cluster{self: n.id, load: map[int64]int{}, candidates: map[string][]candidate{}}
	taken := map[string]bool{}
	var (
		b           pgx.Batch
		inbox       string
		node        int64
		free        bool
		wants       map[string]time.Duration
		serverStart time.Time
	)
	eachRow(b.Queue(`select name, owner, `+takeable+` from webhook_inbox.inboxes where owner is not null`, n.id, n.timing.offer),
		[]any{&inbox, &node, &free}, func() {
			c.load[node]++
			taken[inbox] = !free
		})
	if len(leases) > 0 {
		eachRow(b.Queue(`select node, waiting from `+otherLiveNodes, n.id, n.timing.presence),
			[]any{&node, &wants}, func() {
				for inbox, sinceFailure := range wants {
					c.candidates[inbox] = append(c.candidates[inbox], candidate{node, sinceFailure})
				}
				wants = nil
			})
		scanRow(b.Queue(`select pg_postmaster_start_time()`), &serverStart)
	}
	if err := send(ctx, n.store.core, 0, &b); err != nil {
		return err
	}
	n.handOver(&c, leases, serverStart)

	// The leases are due to be renewed, however many inboxes are free.
	deadline := time.Now().Add(n.timing.heartbeat)
	for inbox := range waiting {
		if taken[inbox] || ctx.Err() != nil {
			continue
		}
		if time.Now().After(deadline) {
			n.leaseBell.ring()
			break
		}
		if err := n.acquire(ctx, inbox); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) handOver(c *cluster, leases []*lease, serverStart time.Time) {
	var staying []*lease
	for _, l := range leases {
		l.mu.Lock()
		if l.ended == nil {
			staying = append(staying, l)
		} else if l.successor != 0 {
			c.move(l.successor)
		}
		l.mu.Unlock()
	}
	for _, l := range staying {
		l.mu.Lock()
		appDown := !l.appDownSince.IsZero() && time.Since(l.appDownSince) >= n.timing.appDown
		successor, reason := c.successor(l.inbox, appDown, n.timing), "another node has fewer inboxes"
		switch {
		case !serverStart.Equal(l.serverStart):
			// A new lease reads the queue afresh.
			successor, reason = n.id, "PostgreSQL has restarted"
		case appDown:
			reason = "this node cannot reach the app"
		}
		l.successor = successor
		l.mu.Unlock()
		if successor != 0 {
			n.store.log.Info("handing the inbox over", zap.String("inbox", l.inbox), zap.String("reason", reason))
			c.move(successor)
			l.end(dedupe.ErrHandOver)
		}
	}
}
