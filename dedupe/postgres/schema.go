package postgres

import (
	"context"
	_ "embed"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// schemaVersion covers schema.sql, its functions included, and dedupe/codec.
const schemaVersion = 1

//go:embed schema.sql
var schema string

// prepareConnection checks the schema every time, so a database that was down at
// the start, or has been replaced since, needs no care of its own.
func prepareConnection(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	if err := ensureSchema(ctx, conn); err != nil {
		return err
	}
	if pooled, err := isPooled(ctx, conn); err != nil || pooled {
		return err
	}
	for _, sql := range []string{beginWriting, demandFlush, selectVersions, writeEvents} {
		if _, err := conn.Prepare(ctx, sql, sql); err != nil {
			return err
		}
	}
	// A node could vanish between the last packets of a transaction, and by default
	// the server would keep its locks for hours.
	_, err := conn.Exec(ctx, `set tcp_keepalives_idle = 5; set tcp_keepalives_interval = 2; set tcp_keepalives_count = 3`)
	return err
}

// isPooled reports whether other clients may be lent the connection's session. A
// pooler makes up the process id that it tells its clients.
func isPooled(ctx context.Context, conn *pgx.Conn) (bool, error) {
	var pid uint32
	err := conn.QueryRow(ctx, `select pg_backend_pid()`).Scan(&pid)
	return pid != conn.PgConn().PID(), err
}

func ensureSchema(ctx context.Context, conn *pgx.Conn) error {
	const undefinedTable = "42P01"
	var version int
	read := func() error {
		return conn.QueryRow(ctx, `select version from webhook_inbox.schema_version`).Scan(&version)
	}
	err := read()
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == undefinedTable {
		if err := createSchema(ctx, conn); err != nil {
			return fmt.Errorf("creating the schema webhook_inbox: %w", err)
		}
		err = read()
	}
	if err == nil && version != schemaVersion {
		return fmt.Errorf("the schema webhook_inbox has version %d, and this build reads version %d: run the build that wrote it, or a later one", version, schemaVersion)
	}
	return err
}

// createSchema sends one message, so a node that freezes holds up no other. The
// schema itself may have been made by an administrator, for a role that cannot.
func createSchema(ctx context.Context, conn *pgx.Conn) error {
	return conn.PgConn().Exec(ctx, fmt.Sprintf(`
		begin isolation level read committed;
		select pg_advisory_xact_lock(hashtext('webhook_inbox.schema'));
		do $create$ begin
			if not exists (select from pg_namespace where nspname = 'webhook_inbox') then
				create schema webhook_inbox;
			end if;
			if not exists (select from pg_tables where schemaname = 'webhook_inbox' and tablename = 'schema_version') then
				execute $schema$ %s $schema$;
				insert into webhook_inbox.schema_version values (%d);
			end if;
		end $create$;
		commit`, schema, schemaVersion)).Close()
}
