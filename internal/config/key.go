package config

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/throttle/throttle"
)

const (
	maxKeyText   = 1024
	maxNamedKeys = 100
)

// planKey stands for the plan of the rule that uses it.
const planKey = "plan"

var (
	errComma = errors.New(`a comma does not make a list; write ["first", "second"]`)
	keyName  = regexp.MustCompile(`^[\pL\pN_-]+$`)
)

// readKeys reads the named keys. Each may use those above it.
func (u *Upstream) readKeys(n *yaml.Node) error {
	u.keysNode = n
	entries := u.decoder.Entries(n, Fold)
	if len(entries) > maxNamedKeys {
		return fmt.Errorf("there are more than %d", maxNamedKeys)
	}
	for _, e := range entries {
		name, text := Fold(e.Key.Value), "const:invalid" // so that its uses are not mistakes too
		if !keyName.MatchString(name) || isReserved(name) {
			u.decoder.Failf(e.Key.Line, "keys: %.40q cannot be a name: want a word that is not a key already", name)
			continue
		}
		u.decoder.Read(e.Key.Line, name, e.Value, Scalar(new(throttle.Key), func(s string) (throttle.Key, error) {
			key, err := u.key(s, "any")
			if err == nil {
				text = u.spellOut(s)
			}
			return key, err
		}))
		u.keys[name] = text
	}
	return nil
}

// isReserved reports whether name already has a meaning as a key. "account" is free,
// since files had it as a name before it was a key; the file's own meaning then wins.
func isReserved(name string) bool {
	if name == throttle.Account().String() {
		return false
	}
	return name == planKey || name == "body" || new(throttle.Key).UnmarshalText([]byte(name)) == nil
}

// spellOut replaces the named keys in text by what they stand for.
func (u *Upstream) spellOut(text string) string {
	parts := strings.Split(text, "|")
	for i, part := range parts {
		if spelled, named := u.keys[Fold(part)]; named {
			parts[i] = spelled
		}
	}
	return strings.Join(parts, "|")
}

// key reads a key of a rule on the given plan. Beside the text forms of
// [throttle.Key], it knows functions, named keys and the plan.
func (u *Upstream) key(text, plan string) (throttle.Key, error) {
	switch {
	case strings.Contains(text, ","):
		return throttle.Key{}, errComma
	case len(text) > maxKeyText || len(u.spellOut(text)) > maxKeyText:
		return throttle.Key{}, fmt.Errorf("the key is longer than %d bytes, with named keys written out", maxKeyText)
	}
	id := [2]string{u.spellOut(text), plan}
	if key, ok := u.decoder.keysRead[id]; ok {
		return key, nil
	}
	var choices []throttle.Key
	for part := range strings.SplitSeq(id[0], "|") {
		key, err := u.simpleKey(part, plan)
		if err != nil {
			return key, err
		}
		choices = append(choices, key)
	}
	if len(choices) == 1 {
		return choices[0], nil
	}
	u.decoder.keysRead[id] = throttle.FirstOf(choices...)
	return u.decoder.keysRead[id], nil
}

func (u *Upstream) simpleKey(text, plan string) (key throttle.Key, err error) {
	if name, ok := funcName(text); ok {
		find, err := findFunc(u.decoder.funcs.Keys, text)
		return throttle.KeyFunc(name, find), err
	}
	if Fold(text) == planKey {
		if plan == "" {
			err = errors.New(`the key "plan" is only for a rule that names its plans`)
		}
		return throttle.Const(plan), err
	}
	err = key.UnmarshalText([]byte(text))
	if err != nil && len(u.keys) > 0 {
		err = fmt.Errorf("%w; or one of %s", err, strings.Join(slices.Sorted(maps.Keys(u.keys)), ", "))
	}
	return key, err
}
