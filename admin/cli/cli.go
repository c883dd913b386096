// Package cli adds `caddy inbox` to Caddy's command line.
package cli

import (
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "inbox",
		Usage: "<command>",
		Short: "Works with the webhook inbox",
		CobraFunc: func(cmd *cobra.Command) {
			cmd.AddCommand(sendCommand(), providersCommand())
		},
	})
}
