// Package cli adds `caddy inbox` to Caddy's command line.
package cli

import (
	"errors"
	"fmt"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

func init() {
	caddycmd.RegisterCommand(caddycmd.Command{
		Name:  "inbox",
		Usage: "<command>",
		Short: "Works with the webhook inbox",
		Long: `Shows what the webhook inbox has received and why anything is failing, and sends
events again. Most commands talk to a running Caddy through its admin endpoint.

Exit codes:
  0  done
  1  failed, or was not confirmed
  2  status --check has found an alarm
  3  Caddy's admin endpoint cannot be reached
  4  no such event, or nothing to replay or discard`,
		CobraFunc: func(cmd *cobra.Command) {
			cmd.Example = `  caddy inbox status
  caddy inbox list --state pending
  caddy inbox show evt_1PqRsT
  caddy inbox replay --inbox stripe --delivered-since 2h`
			// Without these, a misspelt command would print the help and exit 0.
			cmd.Args, cmd.RunE = knownCommand, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
			cmd.AddCommand(
				statusCommand(), listCommand(), showCommand(), tailCommand(), dashboardCommand(),
				replayCommand(), discardCommand(), pauseCommand(), resumeCommand(),
				backupCommand(), importCommand(), devCommand(), sendCommand(), providersCommand(),
			)
		},
	})
}

func knownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	var names []string
	for _, known := range cmd.Commands() {
		names = append(names, known.Name())
	}
	return fmt.Errorf("%q is not a command: use one of %v", args[0], names)
}

// The exit codes above 1.
const (
	exitAlarm       = 2
	exitUnreachable = 3
	exitNoMatch     = 4
)

// exitError is an error with an exit code of its own.
type exitError struct {
	code int
	error
}

func exitWith(code int, format string, args ...any) error {
	return &exitError{code, fmt.Errorf(format, args...)}
}

// withExitCode returns an error by which Caddy exits with err's code.
func withExitCode(cmd *cobra.Command, err error) error {
	exit, ok := errors.AsType[*exitError](err)
	if !ok {
		return err
	}
	cmd.PrintErrln("Error:", printable(err.Error()))
	cmd.SilenceErrors = true
	return caddycmd.WrapCommandFuncForCobra(func(caddycmd.Flags) (int, error) { return exit.code, nil })(cmd, nil)
}
