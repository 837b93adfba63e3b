package redisstore

import (
	"cmp"
	"embed"
	"regexp"
	"strings"
	"sync"
)

// parts make up the one script. Each uses the locals of those before it.
//
//go:embed script/[0-9]-*.lua
var parts embed.FS

// scriptSource returns the parts, joined in the order of their names.
var scriptSource = sync.OnceValue(func() string {
	var source strings.Builder
	files, _ := parts.ReadDir("script") // reading what is embedded cannot fail
	for _, file := range files {
		text, _ := parts.ReadFile("script/" + file.Name())
		source.Write(text)
	}
	return inlineConstants(source.String())
})

// inlineConstants replaces each local whose name is in capitals with its value, so a
// name may be declared only once. Redis's Lua has no constants, and to make these
// variables for each run would take a fifth of the script's time.
func inlineConstants(source string) string {
	declaration := regexp.MustCompile(`(?m)^ *local ([A-Z_, ]+) = (.*?)( --.*)?\r?$`)
	constants := map[string]string{}
	for _, found := range declaration.FindAllStringSubmatch(source, -1) {
		values := strings.Split(found[2], ", ")
		for i, name := range strings.Split(found[1], ", ") {
			constants[name] = values[i]
		}
	}
	return regexp.MustCompile(`\b[A-Z_]+\b`).ReplaceAllStringFunc(declaration.ReplaceAllString(source, ""), func(name string) string {
		return cmp.Or(constants[name], name)
	})
}
