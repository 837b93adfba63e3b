package engine

import (
	"slices"
	"unique"

	"github.com/throttle/throttle/internal/wire"
)

// severalTenants marks a gate that is not one tenant's. No header can hold this name.
const severalTenants = "\x00"

// usedBy notes whose call has come to a gate, so that people can find it by its tenant.
func (g *gate) usedBy(tenant string) {
	switch g.tenant() {
	case tenant, severalTenants:
		return
	case "":
	default:
		tenant = severalTenants
	}
	known := g.calledBy()
	known.tenant = tenant
	g.callers = unique.Make(known)
}

func (g *gate) tenant() string {
	if g.callers == noCallers {
		return ""
	}
	return g.callers.Value().tenant
}

// onlyTenant returns the one tenant that uses g, or "". g may be nil.
func (g *gate) onlyTenant() string {
	if g == nil || g.tenant() == severalTenants {
		return ""
	}
	return g.tenant()
}

// A search is the labels that somebody is looking for. An empty one finds everything.
type search []uint64

// finds reports whether what has this label, and this gate or nil, is looked for: by
// its key, its tenant or its host. What has no key concerns everybody.
func (s search) finds(label uint64, g *gate) bool {
	if len(s) == 0 || label == 0 || slices.Contains(s, label) {
		return true
	}
	return g != nil && (s.hasName(g.onlyTenant()) || s.hasName(g.host()))
}

// findsCall reports whether a call that waits is looked for: by its tenant, its host or any of its keys.
func (s search) findsCall(c *Call) bool {
	if len(s) == 0 || s.hasName(c.options.Tenant) || s.hasName(c.host) {
		return true
	}
	return slices.ContainsFunc(c.charges, func(ch charge) bool { return slices.Contains(s, ch.gate.label) })
}

func (s search) hasName(name string) bool {
	return name != "" && slices.Contains(s, wire.StableHash(0, name))
}
