package main

import (
	"runtime/debug"
	"testing"
)

func TestVersionNamesTheCommit(t *testing.T) {
	for want, info := range map[string]debug.BuildInfo{
		"v1.2.0, commit abc with changes, go1": {Main: debug.Module{Version: "v1.2.0"},
			Settings: []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.modified", Value: "true"}}},
		"v0.0.0-20270102100000-0123456789ab, commit 0123456789ab, go1":   {Main: debug.Module{Version: "v0.0.0-20270102100000-0123456789ab", Sum: "h1:x"}},
		"v1.2.1-0.20270102100000-0123456789ab, commit 0123456789ab, go1": {Main: debug.Module{Version: "v1.2.1-0.20270102100000-0123456789ab", Sum: "h1:x"}},
		"v1.2.0, the commit of that tag, checksum h1:x, go1":             {Main: debug.Module{Version: "v1.2.0", Sum: "h1:x"}},
		"(devel), commit unknown, go1":                                   {},
	} {
		if info.GoVersion = "go1"; versionIn(&info) != want {
			t.Errorf("got %s, want %s", versionIn(&info), want)
		}
	}
}
