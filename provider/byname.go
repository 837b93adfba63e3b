package provider

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/profile"
)

// Each file is one provider's profile, and is parsed only when it is asked for.
//
//go:embed *.yaml
var files embed.FS

// Names returns the names that [ByName] knows, in order.
func Names() []string {
	names, _ := fs.Glob(files, "*.yaml") // which fails only for a bad pattern
	for i, file := range names {
		names[i] = strings.TrimSuffix(file, ".yaml")
	}
	return names
}

var hyphenate = strings.NewReplacer(" ", "-", "_", "-")

// Source returns the named provider's profile as YAML, which [profile.Parse] reads
// with [Funcs]. It ignores letter case.
func Source(name string) ([]byte, error) {
	data, err := files.ReadFile(hyphenate.Replace(strings.ToLower(strings.TrimSpace(name))) + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("unknown provider %.40q: want one of %s", name, strings.Join(Names(), ", "))
	}
	return data, nil
}

// ByName returns a destination for each host of the named provider, the main
// one first. It ignores letter case.
func ByName(name string) ([]throttle.Destination, error) {
	data, err := Source(name)
	if err != nil {
		return nil, err
	}
	return profile.Parse(data, Funcs())
}

// builtIn is ByName for a name that is known. A test parses every profile.
func builtIn(name string) []throttle.Destination {
	destinations, err := ByName(name)
	if err != nil {
		panic(fmt.Sprintf("provider: %s.yaml: %v", name, err))
	}
	return destinations
}
