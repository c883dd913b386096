// Command caddy is Caddy with its standard modules and the webhook inbox.
package main

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddywebhookinbox/caddy-webhook-inbox"
)

func main() {
	caddycmd.Main()
}
