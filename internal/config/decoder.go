package config

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/throttle/throttle"
)

// This file reads the description of an API from YAML: its address, its rules
// and the signs by which it throttles. Profiles and config files share it.

// These bound the work of throttle.New, which grows as rules times plans.
const (
	maxUpstreams = 100
	maxRules     = 1000
	maxPlans     = 32
)

// Funcs are the Go functions that a file may name. Package profile describes them.
type Funcs struct {
	Keys        map[string]func(*throttle.Call) string
	Conditions  map[string]func(*throttle.Call) bool
	Costs       map[string]func(*throttle.Call) int64
	Classifiers map[string]func(*throttle.Reply, throttle.Verdict) throttle.Verdict
}

// funcName returns the NAME in "func:NAME".
func funcName(text string) (name string, ok bool) {
	kind, name, _ := strings.Cut(text, ":")
	return strings.TrimSpace(name), Fold(kind) == "func"
}

// findFunc returns the function that "func:NAME" names.
func findFunc[F any](funcs map[string]F, text string) (f F, err error) {
	name, ok := funcName(text)
	if !ok {
		return f, fmt.Errorf("want func:NAME, not %.40q", text)
	}
	for known, f := range funcs {
		if strings.EqualFold(known, name) {
			return f, nil
		}
	}
	if len(funcs) == 0 {
		return f, fmt.Errorf("unknown function %.40q; none is given for this place", name)
	}
	return f, fmt.Errorf("unknown function %.40q; those for this place are %s", name, strings.Join(slices.Sorted(maps.Keys(funcs)), ", "))
}

// A Decoder reads one file.
type Decoder struct {
	*Document
	funcs Funcs
	rules int // so far, in all upstreams

	keysRead  map[[2]string]throttle.Key // by text and plan, so that a call looks each up once for all its rules
	rulesRead map[ruleSource][]Rule      // a provider's many hosts share their rules, by an alias
}

// NewDecoder returns a Decoder for the named file, which may use funcs.
func NewDecoder(name string, funcs Funcs) *Decoder {
	return &Decoder{
		Document:  &Document{Name: name},
		funcs:     funcs,
		keysRead:  map[[2]string]throttle.Key{},
		rulesRead: map[ruleSource][]Rule{},
	}
}

// An Extension gives one upstream the further fields that a config file has.
type Extension interface {
	Fields() Fields
	// Base returns what the upstream's own rules and signs are added to. The host
	// is empty if the upstream gives no URL.
	Base(host string) Upstream
}

type noExtension struct{}

func (noExtension) Fields() Fields       { return nil }
func (noExtension) Base(string) Upstream { return Upstream{} }

// Profile reads a file that has nothing but upstreams.
func (d *Decoder) Profile(data []byte) []*Upstream {
	root := d.Root(data)
	if root == nil {
		return nil
	}
	return d.Upstreams(root, nil, func() Extension { return noExtension{} })
}

// Include reads a profile that d's file names, and takes over its mistakes.
func (d *Decoder) Include(name string, data []byte) []*Upstream {
	included := NewDecoder(name, d.funcs)
	defer d.Adopt(included.Document)
	return included.Profile(data)
}

// Destinations returns what the upstreams come to.
func Destinations(upstreams []*Upstream) (all []throttle.Destination) {
	for _, u := range upstreams {
		all = append(all, u.Destination)
	}
	return all
}

// Upstreams reads the top of a file, which has the given settings and either a
// list of upstreams or the fields of a single one. It returns none if the file
// has a mistake.
func (d *Decoder) Upstreams(root *yaml.Node, settings Fields, extend func() Extension) (all []*Upstream) {
	known := Fields{
		"version": func(*yaml.Node) error { return nil },
		"upstreams": func(n *yaml.Node) error {
			if len(Items(n)) > maxUpstreams {
				return fmt.Errorf("there are more than %d", maxUpstreams)
			}
			return d.List("upstreams", func(n *yaml.Node) error {
				all = append(all, d.namedUpstream(n, extend()))
				return nil
			})(n)
		},
	}
	single := d.newUpstream("upstream", extend())
	own := single.fields()
	maps.Copy(known, own)
	maps.Copy(known, settings)

	clean := d.Clean(func() {
		valid := d.Clean(func() { single.at = d.Mapping(root, known) })
		if single.at["upstreams"] == 0 {
			all = []*Upstream{single}
			single.finish(root.Line, valid)
			return
		}
		for _, name := range slices.Sorted(maps.Keys(own)) {
			if line := single.at[name]; line != 0 {
				d.Failf(line, "%s cannot stand beside upstreams; move it into one of them", name)
			}
		}
	})
	if !clean || !d.Clean(func() { d.checkApart(all) }) {
		return nil
	}
	return all
}

func (d *Decoder) namedUpstream(n *yaml.Node, extension Extension) *Upstream {
	u := d.newUpstream("url", extension)
	known := u.fields()
	known["name"] = Scalar(&u.Name, ParseName)
	valid := d.Clean(func() { u.at = d.Mapping(n, known) })
	if valid && u.Name == "" {
		d.Failf(n.Line, "the upstream needs a name, by which requests choose it")
	}
	u.finish(n.Line, valid)
	return u
}

func (d *Decoder) checkApart(upstreams []*Upstream) {
	names, hosts := Lines{}, Lines{}
	for _, u := range upstreams {
		if first := names[u.Name]; first != 0 {
			d.Failf(u.at["name"], "the name %q is taken on line %d", u.Name, first)
		}
		if first := hosts[u.Destination.Host]; first != 0 {
			d.Failf(u.Line, "the upstream on line %d has the same host; put their rules in one", first)
		}
		names[u.Name], hosts[u.Destination.Host] = u.at["name"], u.Line
	}
}
