// Throttle keeps the HTTP calls of any program within an API's quota, and shows
// what a limit does to traffic.
//
//	throttle proxy --config throttle.yaml --listen 127.0.0.1:8080
//	throttle status --admin 127.0.0.1:8081
//	throttle simulate --limit 5/60s --edge
//
// Run "throttle COMMAND --help" for the flags.
package main

import (
	"os"
	_ "time/tzdata" // limits name time zones, which Windows and small containers lack

	"github.com/alecthomas/kong"
)

type commands struct {
	Proxy      proxyCommand      `cmd:"" help:"Forward HTTP calls to an API, within its limits."`
	Status     statusCommand     `cmd:"" help:"Show a running proxy's budgets and pauses, and why calls wait."`
	Pause      pauseCommand      `cmd:"" help:"Hold the calls to a host, or those of a rule or key."`
	Resume     resumeCommand     `cmd:"" help:"End the pauses of a host, rule or key."`
	Simulate   simulateCommand   `cmd:"" help:"Show when a campaign would finish, and what a limit does to traffic."`
	Profile    profileCommand    `cmd:"" help:"Print a built-in profile, to read or to edit."`
	Completion completionCommand `cmd:"" help:"Print the script that completes commands and flags in a shell."`
	Version    kong.VersionFlag  `help:"Print the version and its commit."`
}

func main() {
	parser := kong.Must(new(commands),
		kong.Name("throttle"),
		kong.Description("Keeps HTTP calls within the quota of the APIs they go to."),
		kong.Vars{"version": "throttle " + version()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, WrapUpperBound: 110}))
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	ctx, err := parser.Parse(args)
	parser.FatalIfErrorf(err)
	parser.FatalIfErrorf(ctx.Run())
}
