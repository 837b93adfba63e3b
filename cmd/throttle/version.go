package main

import (
	"cmp"
	"regexp"
	"runtime/debug"
)

// pseudoVersion matches the version that Go gives a commit with no tag.
var pseudoVersion = regexp.MustCompile(`[-.]\d{14}-([0-9a-f]{12})(\+dirty)?$`)

func version() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "(unknown)"
	}
	return versionIn(info)
}

// versionIn names a build and its source. A build from a checkout records the commit.
// One from a module zip has it only in its version, or else has a tag that stands for it.
func versionIn(info *debug.BuildInfo) string {
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	commit := settings["vcs.revision"]
	if m := pseudoVersion.FindStringSubmatch(info.Main.Version); m != nil {
		commit = cmp.Or(commit, m[1])
	}
	source := "commit " + cmp.Or(commit, "unknown")
	switch {
	case settings["vcs.modified"] == "true":
		source += " with changes"
	case commit == "" && info.Main.Sum != "":
		source = "the commit of that tag, checksum " + info.Main.Sum
	}
	return cmp.Or(info.Main.Version, "(devel)") + ", " + source + ", " + info.GoVersion
}
