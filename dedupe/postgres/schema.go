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
	// A node could vanish between the last packets of a transaction, and by default
	// the server would keep its locks for hours. A pooler's session is not ours to set.
	_, err := conn.Exec(ctx, `select set_config('tcp_keepalives_idle', '5', false), set_config('tcp_keepalives_interval', '2', false),
		set_config('tcp_keepalives_count', '3', false) where pg_backend_pid() = $1::bigint`, int64(conn.PgConn().PID()))
	if err != nil {
		return err
	}
	return ensureSchema(ctx, conn)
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
