package config

import (
	"encoding"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// A Reader takes in one value. It returns what is wrong with the value itself;
// mistakes further down go to the Document, with their own lines.
type Reader func(*yaml.Node) error

// Fields are the readers of a mapping, by the fields' names.
type Fields map[string]Reader

// Lines says where a mapping has each of its fields. It is zero for the others.
type Lines map[string]int

// An Entry is one "name: value" pair.
type Entry struct{ Key, Value *yaml.Node }

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fieldID is the same for max_wait, Max-Wait and maxWait.
func fieldID(name string) string { return separators.Replace(strings.ToLower(name)) }

// Fold normalises a name that people type.
func Fold(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// Entries returns a mapping's own entries, then those that "<<" merges in. Keys
// with the same id are one key.
func (d *Document) Entries(n *yaml.Node, id func(string) string) (all []Entry) {
	if n.Kind != yaml.MappingNode {
		d.Failf(n.Line, `want "name: value" pairs here, with a space after the colon`)
		return nil
	}
	var merged []Entry
	seen := Lines{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		name := id(key.Value)
		switch first := seen[name]; {
		case key.ShortTag() == "!!merge":
			for _, source := range Items(value) {
				merged = append(merged, d.Entries(source, id)...)
			}
		case first != 0:
			d.Failf(key.Line, "%.40q is set on line %d already", key.Value, first)
		default:
			seen[name] = key.Line
			all = append(all, Entry{key, value})
		}
	}
	for _, e := range merged {
		if name := id(e.Key.Value); seen[name] == 0 {
			seen[name] = e.Key.Line
			all = append(all, e)
		}
	}
	return all
}

// Mapping hands each field of n to its reader.
func (d *Document) Mapping(n *yaml.Node, known Fields) Lines {
	found := Lines{}
	for _, e := range d.Entries(n, fieldID) {
		name, ok := known.nameOf(e.Key.Value)
		if !ok {
			names := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
			d.Failf(e.Key.Line, "unknown field %.40q; the fields here are %s", shownField(e.Key.Value), names)
			continue
		}
		found[name] = e.Key.Line
		d.Read(e.Key.Line, name, e.Value, known[name])
	}
	return found
}

// nameOf returns the name of the field that a file means, however it is spelled.
func (f Fields) nameOf(spelled string) (name string, ok bool) {
	if _, ok := f[spelled]; ok {
		return spelled, true
	}
	id := fieldID(spelled)
	for name := range f {
		if fieldID(name) == id {
			return name, true
		}
	}
	return "", false
}

// shownField hides a piece of a URL that YAML took for a field's name, as it does after
// a comma or a missing space, since it may hold a password.
func shownField(name string) string {
	if strings.Contains(name, "@") || strings.Contains(name, "://") {
		return "(part of a URL)"
	}
	return name
}

// Read hands a field's value to its reader, and notes what is wrong with it.
func (d *Document) Read(line int, field string, value *yaml.Node, read Reader) {
	if isNull(value) {
		d.Failf(line, "%s has no value", field)
	} else if err := read(value); err != nil && strings.HasPrefix(err.Error(), field+` "`) {
		d.Failf(line, "%w", err)
	} else if err != nil {
		d.Failf(line, "%s: %w", field, err)
	}
}

// Items returns the items of a list. Any other value stands for a list of one,
// and a list within the list for its own items, so that an alias can add several.
func Items(n *yaml.Node) (items []*yaml.Node) {
	if n.Kind != yaml.SequenceNode {
		return []*yaml.Node{n}
	}
	items = make([]*yaml.Node, 0, len(n.Content))
	for _, item := range n.Content {
		if item.Kind == yaml.SequenceNode {
			items = append(items, Items(item)...)
		} else {
			items = append(items, item)
		}
	}
	return items
}

// List reads each item of a list that must not be empty.
func (d *Document) List(field string, read Reader) Reader {
	return func(n *yaml.Node) error {
		items := Items(n)
		if len(items) == 0 {
			return errors.New("the list is empty")
		}
		for _, item := range items {
			d.Read(item.Line, field, item, read)
		}
		return nil
	}
}

// Scalar reads a single value into to. Quotes and outer spaces make no difference.
func Scalar[T any](to *T, parse func(string) (T, error)) Reader {
	return func(n *yaml.Node) (err error) {
		value := strings.TrimSpace(n.Value)
		switch {
		case n.Kind != yaml.ScalarNode:
			return errors.New(`want a single value; put it in quotes if it has ": " or starts with "{" or "["`)
		case value == "":
			return errors.New("the value is empty")
		case strings.ContainsRune(value, utf8.RuneError):
			return errors.New("the value is not UTF-8; save the file as UTF-8")
		case strings.ContainsAny(value, "“”‘’"):
			return fmt.Errorf("the value has curly quotes; use %q", '"')
		}
		*to, err = parse(value)
		return err
	}
}

// Text reads a single value as it is.
func Text(to *string) Reader {
	return Scalar(to, func(s string) (string, error) { return s, nil })
}

// TextForm reads a value that has UnmarshalText.
func TextForm[T any, P interface {
	*T
	encoding.TextUnmarshaler
}](to P) Reader {
	return Scalar(to, func(s string) (v T, err error) {
		err = P(&v).UnmarshalText([]byte(s))
		return v, err
	})
}

// Each reads a list that must not be empty, and appends its values to to.
func Each[T any](d *Document, field string, to *[]T, parse func(string) (T, error)) Reader {
	return d.List(field, func(n *yaml.Node) error {
		var value T
		err := Scalar(&value, parse)(n)
		if err == nil {
			*to = append(*to, value)
		}
		return err
	})
}
