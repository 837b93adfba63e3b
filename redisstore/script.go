package redisstore

import (
	"embed"
	"strings"
)

// parts make up the one script. Each uses the locals of those before it.
//
//go:embed script/[0-9]-*.lua
var parts embed.FS

// scriptSource returns the parts, joined in the order of their names.
func scriptSource() string {
	var source strings.Builder
	files, _ := parts.ReadDir("script") // reading what is embedded cannot fail
	for _, file := range files {
		text, _ := parts.ReadFile("script/" + file.Name())
		source.Write(text)
	}
	return source.String()
}
