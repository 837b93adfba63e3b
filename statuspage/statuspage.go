// Package statuspage serves a web page that shows what a throttle.Transport is doing:
// its budgets, its pauses, which calls wait and why, what it has learned, and its calls
// and throttles over the last five minutes.
//
// Mount it at any path, on an address that only operators can reach:
//
//	mux.Handle("/debug/throttle", statuspage.Handler(tr))
//
// The page changes nothing, refreshes itself, and loads nothing from elsewhere. It shows
// hosts and the names of rules, and only hashes of keys and tenants, unless [Page] says otherwise.
package statuspage

import (
	"bytes"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/throttle/throttle"
)

const (
	// rows bounds each list on the page.
	rows = 6
	// usualSize holds a page with its style and script, and a destination or two.
	usualSize = 16 << 10
	// storeTimeout is how long a page waits for a Store.
	storeTimeout = 2 * time.Second
	// findHeader carries what was typed into the search box. That may be a secret, which
	// in the URL would end up in logs and the browser's history.
	findHeader = "Throttle-Find"
)

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	style string
	//go:embed page.js
	script string

	page   = template.Must(template.New("").Funcs(helpers).Parse(markup))
	policy = "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; " +
		"style-src " + hashOf(style) + "; script-src " + hashOf(script)
)

func hashOf(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Handler returns the page for t. With ?key=HASH, as in an event or from
// [throttle.KeyHash], it shows only what concerns that key or tenant.
func Handler(t *throttle.Transport) http.Handler { return Page{Status: t.Status} }

// Page is what [Handler] returns, with its settings.
type Page struct {
	// Status is a Transport's method of that name, or a function that amends its result.
	Status func(context.Context, throttle.StatusOptions) throttle.Status
	// ShowTenants shows the names of tenants in place of hashes.
	ShowTenants bool
}

// ServeHTTP draws the page.
func (p Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		http.Error(w, "the status page is read-only", http.StatusMethodNotAllowed)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), storeTimeout)
	defer cancel()
	keys := keysToFind(r)
	v := newView(p.Status(ctx, throttle.StatusOptions{Max: rows, Keys: keys, ShowTenants: p.ShowTenants}))
	v.Finding = len(keys) > 0
	body := bytes.NewBuffer(make([]byte, 0, usualSize))
	if err := page.Execute(body, v); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(body.Bytes()) // fails only if the client has gone
}

// keysToFind returns each hash that the request may mean. What was typed is a hash,
// a value, a host in any case, or several values with commas between them.
func keysToFind(r *http.Request) []string {
	typed, _ := url.PathUnescape(r.Header.Get(findHeader))
	typed = strings.TrimSpace(typed)
	if typed == "" {
		return r.URL.Query()["key"]
	}
	values := strings.Split(typed, ",")
	for i, value := range values {
		values[i] = strings.TrimSpace(value)
	}
	return []string{typed, throttle.KeyHash(typed), throttle.KeyHash(strings.ToLower(typed)), throttle.KeyHash(values...)}
}
