package proxy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/link/control"
	"github.com/throttle/throttle/internal/match"
)

const (
	// defaultPause is the length of a pause that names none.
	defaultPause = time.Hour
	maxCommand   = 64 << 10
)

// Command is the body of a request to /pause or /resume.
type Command struct {
	Host string   `json:"host"` // or the name of an upstream
	Rule string   `json:"rule,omitempty"`
	Key  []string `json:"key,omitempty"`
	For  string   `json:"for,omitempty"` // such as "90m"
}

// Outcome is the answer to a [Command].
type Outcome struct {
	Host  string    `json:"host"`
	Rule  string    `json:"rule,omitempty"`
	Until time.Time `json:"until,omitzero"` // of a pause
	// Remaining are some of the pauses that are left for the host after a resume.
	Remaining []throttle.Hold `json:"remaining,omitempty"`
}

func (a admin) pause(w http.ResponseWriter, r *http.Request) {
	c, b, ok := a.readCommand(w, r)
	if !ok {
		return
	}
	length, err := time.ParseDuration(cmp.Or(strings.TrimSpace(c.For), defaultPause.String()))
	if err != nil {
		http.Error(w, `"for" must be a time such as "90s" or "2h30m"`, http.StatusBadRequest)
		return
	}
	until := time.Now().Add(min(length, control.Longest))
	if err := a.transport.Pause(r.Context(), b, length); err != nil {
		failCommand(w, err)
		return
	}
	writeJSON(w, Outcome{Host: b.Host, Rule: b.Rule, Until: until})
}

func (a admin) resume(w http.ResponseWriter, r *http.Request) {
	_, b, ok := a.readCommand(w, r)
	if !ok {
		return
	}
	if err := a.transport.Resume(r.Context(), b); err != nil {
		failCommand(w, err)
		return
	}
	outcome := Outcome{Host: b.Host, Rule: b.Rule}
	destination := a.destinationOf(b.Host)
	for _, d := range a.transport.Status(r.Context(), throttle.StatusOptions{}).Destinations {
		if d.Host == destination {
			outcome.Remaining = slices.DeleteFunc(d.Pauses, func(h throttle.Hold) bool { return h.Host != b.Host && h.Host != d.Host })
		}
	}
	writeJSON(w, outcome)
}

func failCommand(w http.ResponseWriter, err error) {
	text := strings.TrimPrefix(err.Error(), "throttle: ")
	if errors.Is(err, throttle.ErrStoreDown) {
		http.Error(w, "done in this proxy, but the others will follow only when the store is back: "+text, http.StatusServiceUnavailable)
		return
	}
	http.Error(w, text, http.StatusBadRequest)
}

// readCommand answers the request itself if the command is invalid.
func (a admin) readCommand(w http.ResponseWriter, r *http.Request) (c Command, b throttle.Budget, ok bool) {
	// No form can send this type, even from a browser too old to say where the form is.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		http.Error(w, "the Content-Type must be application/json", http.StatusUnsupportedMediaType)
		return c, b, false
	}
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxCommand))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&c); err != nil {
		http.Error(w, "reading the command: "+err.Error(), http.StatusBadRequest)
		return c, b, false
	}
	host, err := a.upstreamHost(c.Host)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return c, b, false
	}
	return c, throttle.Budget{Host: host, Rule: c.Rule, Key: c.Key}, true
}

// upstreamHost returns the host that an operator means. The Transport would pause any
// host, so a typo would seem to work.
func (p *Proxy) upstreamHost(typed string) (string, error) {
	upstreams, name := p.routes.Load().byName, typed
	if u := upstreams[strings.ToLower(strings.Trim(typed, " /"))]; u != nil && u.Name != "" {
		name = u.URL.Host
	}
	host, err := match.ParseHost(match.ShownHost(name))
	if destination := p.destinationOf(host); err == nil && destination != "" {
		return host, nil
	}
	all, onAPort := map[string]bool{}, map[string]bool{}
	for _, u := range upstreams {
		all[u.URL.Host] = true
		if candidate := host + ":" + u.URL.Port(); err == nil && p.destinationOf(candidate) != "" {
			onAPort[candidate] = true
		}
	}
	if len(onAPort) == 1 { // the port was left out, and only one can be meant
		return slices.Collect(maps.Keys(onAPort))[0], nil
	}
	return "", fmt.Errorf("%q is no upstream's host or name; this proxy has %s",
		match.ShownHost(strings.TrimLeft(typed, "/")), strings.Join(slices.Sorted(maps.Keys(all)), ", "))
}

// destinationOf returns the configured host or wildcard that host falls under, or "".
func (p *Proxy) destinationOf(host string) string {
	p.configure.Lock()
	defer p.configure.Unlock()
	table := match.Hosts[string]{"*": new("")}
	for _, d := range p.config.Destinations {
		name, _ := match.ParseHost(d.Host) // the Transport has checked it
		table[name] = &name
	}
	destination, _ := table.Find(host)
	return *destination
}
