// Package cluster tests three built Caddy nodes that share one PostgreSQL.
package cluster
