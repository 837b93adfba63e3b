package main

import (
	_ "embed"
	"strings"
	"text/template"

	"github.com/alecthomas/kong"
)

type completionCommand struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

func (*completionCommand) Help() string {
	return `Add the line for your shell to its startup file:

    source <(throttle completion bash)
    source <(throttle completion zsh)
    throttle completion fish | source`
}

//go:embed completion.tmpl
var completionScripts string

// Run makes the script from the commands' own definitions, so it has every flag.
func (c *completionCommand) Run(ctx *kong.Context) error {
	quote := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace
	scripts := template.Must(template.New("").Funcs(template.FuncMap{"quoteForFish": quote}).Parse(completionScripts))
	return scripts.ExecuteTemplate(ctx.Stdout, c.Shell, ctx.Model)
}
