package main

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/throttle/throttle/provider"
)

type profileCommand struct {
	Name string `arg:"" optional:"" help:"The provider, such as github. Without one, the names are listed."`
}

func (*profileCommand) Help() string {
	return `What it prints is a config file. Edit it, and give it to --config, or name it in another as "profile: ./FILE".`
}

func (c *profileCommand) Run(ctx *kong.Context) error {
	if c.Name == "" {
		_, err := fmt.Fprintln(ctx.Stdout, strings.Join(provider.Names(), "\n"))
		return err
	}
	source, err := provider.Source(c.Name)
	if err == nil {
		_, err = ctx.Stdout.Write(source)
	}
	return err
}
