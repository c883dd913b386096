// Package postgres keeps events in a PostgreSQL database that many nodes share.
//
// Every transaction is sent whole, in one round trip, so a node that freezes or
// is cut off holds no lock. A write therefore says what it expects of each row,
// and is planned again if the row has changed. A session is used only for
// speed, and only where there is no pooler: for LISTEN and prepared statements.
package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/zap"

	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe"
	"github.com/caddywebhookinbox/caddy-webhook-inbox/dedupe/batch"
)

const (
	// queryTimeout is how long a silent database keeps a provider from its 503.
	queryTimeout = 5 * time.Second
	// slowestLink, in bytes a second, gives large bodies more time.
	slowestLink = 1 << 20
	// partingTimeout bounds what is only a courtesy to the other nodes.
	partingTimeout = time.Second
)

// Store is a [dedupe.Store] in PostgreSQL.
type Store struct {
	log *zap.Logger
	// core has a connection each for the writer, the leases and the news, so that
	// no reader can keep them waiting. All else uses readers.
	core, readers *pgxpool.Pool
	writer        *writer
	node          *node
	limits        atomic.Pointer[dedupe.Limits]

	// calls counts the work that Close waits for.
	calls sync.WaitGroup

	mu       sync.Mutex
	closed   bool
	writeErr error
	beatErr  error
}

var _ dedupe.Store = (*Store)(nil)

// Open returns at once, and connects when there is work. It fails only on a bad
// URL. None of the store's errors holds the password.
func Open(url string, log *zap.Logger) (*Store, error) {
	return open(url, log, defaultTiming)
}

func open(url string, log *zap.Logger, timing timing) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	s := &Store{log: log}
	s.limits.Store(&dedupe.Limits{})
	coreConfig := config.Copy()
	coreConfig.MaxConns, coreConfig.MinConns, coreConfig.MinIdleConns = 3, 0, 0
	if s.core, err = pgxpool.NewWithConfig(context.Background(), coreConfig); err != nil {
		return nil, err
	}
	if s.readers, err = pgxpool.NewWithConfig(context.Background(), config); err != nil {
		s.core.Close()
		return nil, err
	}
	s.node = newNode(s, timing)
	s.writer = &writer{store: s, liveBytes: unknownSize}
	s.writer.queue = batch.NewWriter(s.writer.commit)
	return s, nil
}

// begin starts a call that Close waits for. End it with s.calls.Done.
func (s *Store) begin() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return dedupe.ErrClosed
	}
	s.calls.Add(1)
	return nil
}

// Close implements [dedupe.Store].
func (s *Store) Close() error {
	s.mu.Lock()
	again := s.closed
	s.closed = true
	s.mu.Unlock()
	if again {
		return nil
	}
	s.calls.Wait()
	s.writer.queue.Close()
	s.node.leave()

	// pgx takes 15 s to give up on a connection to a silent server.
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.core.Close()
		s.readers.Close()
	}()
	select {
	case <-closed:
	case <-time.After(partingTimeout):
	}
	return nil
}

// SetLimits implements [dedupe.Store].
func (s *Store) SetLimits(limits dedupe.Limits) { s.limits.Store(&limits) }

// Health implements [dedupe.Store]. A node's heartbeat is a write too, so an
// outage shows, and clears, without any traffic.
func (s *Store) Health() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return cmp.Or(s.writeErr, s.beatErr)
}

func (s *Store) noteWrite(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writeErr = err
}

func (s *Store) noteHeartbeat(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil && s.beatErr == nil:
		s.log.Error("cannot write to PostgreSQL: providers get 503 until it is back", zap.Error(err))
	case err == nil && s.beatErr != nil:
		s.log.Info("PostgreSQL is back")
		s.writeErr = nil
	}
	// A server that refuses events, as one with a full disk does, may still take a
	// heartbeat. Any other fault is over.
	if refusal, ok := errors.AsType[*pgconn.PgError](s.writeErr); err == nil && (!ok || refusal.SeverityUnlocalized != "ERROR") {
		s.writeErr = nil
	}
	s.beatErr = err
}

// send runs a batch in one round trip. It carries about size bytes either way.
func send(ctx context.Context, pool *pgxpool.Pool, size int, statements *pgx.Batch) error {
	bounded, cancel := context.WithTimeout(ctx, queryTimeout+time.Duration(size/slowestLink)*time.Second)
	defer cancel()
	if err := pool.SendBatch(bounded, statements).Close(); err != nil {
		return fmt.Errorf("PostgreSQL: %w", err)
	}
	return nil
}

// read runs the queries that queue adds.
func (s *Store) read(ctx context.Context, size int, queue func(*pgx.Batch)) error {
	if err := s.begin(); err != nil {
		return err
	}
	defer s.calls.Done()
	var queries pgx.Batch
	queue(&queries)
	return send(ctx, s.readers, size, &queries)
}

// change runs a transaction that changes no event.
func (s *Store) change(ctx context.Context, queue func(*pgx.Batch)) error {
	if err := s.begin(); err != nil {
		return err
	}
	defer s.calls.Done()
	return transact(ctx, s.readers, 0, queue)
}

// The server's defaults are not trusted. Under a stricter isolation level, a
// statement would not see what was committed while it waited for a lock.
const (
	beginWriting = `begin isolation level read committed`
	demandFlush  = `select set_config('synchronous_commit', 'on', true) where current_setting('synchronous_commit') <> 'remote_apply'`
)

// transact runs the statements that queue adds, and commits them durably.
func transact(ctx context.Context, pool *pgxpool.Pool, size int, queue func(*pgx.Batch)) error {
	var statements pgx.Batch
	statements.Queue(beginWriting)
	statements.Queue(demandFlush)
	queue(&statements)
	statements.Queue(`commit`)
	return send(ctx, pool, size, &statements)
}

// eachRow has a query scan each of its rows into the targets, and then call use.
func eachRow(query *pgx.QueuedQuery, targets []any, use func()) {
	query.Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, targets, func() error {
			use()
			return nil
		})
		return err
	})
}

// scanRow has a query scan its row, if it has one, into the targets.
func scanRow(query *pgx.QueuedQuery, targets ...any) { eachRow(query, targets, func() {}) }

// randomID names a node, a lease or a write, and is never zero. A counter could
// repeat itself after a failover to a replica that was behind.
func randomID() int64 { return 1 + rand.Int64N(math.MaxInt64) }

// bell wakes one goroutine. Rings that it has yet to hear count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// wait reports false if ctx ends before the bell rings or the time passes.
func (b bell) wait(ctx context.Context, longest time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-b:
	case <-time.After(longest):
	}
	return ctx.Err() == nil
}

func sleep(ctx context.Context, d time.Duration) bool { return bell(nil).wait(ctx, d) }
