// Package pool uses several quotas of one HTTP API as one: sender numbers, regions,
// deployments or accounts. A call waits once, with its priority and its tenant's turn,
// and goes with whichever member has room first.
//
//   - A call that is throttled moves to another member at once.
//   - A member that is unauthorised, banned, out of credit or down is rested, and
//     tried again with one call at a time, at most 30 seconds apart.
//   - A call that may have taken effect never moves, unless it only reads. An
//     Idempotency-Key makes no difference, since only one member has seen it.
//
// The limits are the Transport's: its rules see each request as the member has
// prepared it. Where it has none, each member's limit is learned.
//
// A pool is for quotas that you are entitled to. Many providers forbid using more keys or
// accounts to get round a limit, so read their terms.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/internal/pick"
)

// Member is one way to send a request.
type Member struct {
	// Name stands for the member in [throttle.Receipt.Member], [throttle.Stats] and
	// the status page, so it must not be a secret.
	Name string

	// Prepare gives a copy of the request the member's host, key or sender. It may
	// replace the Body, whose length is then set for it. It may replace the context, with
	// *r = *r.WithContext(ctx), to use [throttle.WithAccount], WithPlan or WithCost.
	//
	// It also runs for members that are not chosen, so it must be quick, have no other
	// effect, and be safe for concurrent use. Nil leaves the request as it is.
	Prepare func(*http.Request)

	// Standby says to use the member only when the others cannot take the call in
	// time: within its longest wait, or three quarters of the time to its deadline.
	Standby bool
}

// Pool is an http.RoundTripper over its members. It is safe for concurrent use. Make
// one for each set of members and share it, since calls take their turns in it.
type Pool struct {
	transport *throttle.Transport
	members   []Member
	set       *pick.Set
	sender    pick.Sender
}

// New returns a pool whose calls go through t.
func New(t *throttle.Transport, members ...Member) (*Pool, error) {
	if t == nil {
		return nil, errors.New("pool: the Transport is nil")
	}
	if !slices.ContainsFunc(members, func(m Member) bool { return !m.Standby }) {
		return nil, errors.New("pool: there must be at least one member that is not a Standby")
	}
	named := make([]pick.Member, len(members))
	seen := map[string]int{}
	for i, m := range members {
		name := strings.TrimSpace(m.Name)
		if name == "" || !utf8.ValidString(name) {
			return nil, fmt.Errorf("pool: member %d needs a Name, in UTF-8", i+1)
		}
		if other, taken := seen[strings.ToLower(name)]; taken {
			return nil, fmt.Errorf("pool: members %d and %d have the same Name", other+1, i+1)
		}
		seen[strings.ToLower(name)] = i
		named[i] = pick.Member{Name: name, Standby: m.Standby}
	}
	set := pick.NewSet(new(pick.Lines), named)
	return &Pool{transport: t, members: slices.Clone(members), set: set, sender: pick.Register(t, set)}, nil
}

// RoundTrip sends req by whichever member has room first. Its results are those of
// [throttle.Transport.RoundTrip]. A refusal is that of the member which will have room soonest.
//
// A redirect stays with the member that got it. One to another host is not prepared,
// so that it gets no member's key.
func (p *Pool) RoundTrip(req *http.Request) (*http.Response, error) {
	r := &requests{pool: p, original: req, from: p.redirectedFrom(req)}
	if req.URL == nil || followsRedirect(req) && !r.from.covers(req.URL.Host) {
		return p.transport.RoundTrip(req)
	}
	defer r.body.Close()
	if err := r.takeBody(); err != nil {
		return nil, err
	}
	var o pick.Options
	if r.from != nil {
		o.Pinned, o.Member = true, r.from.member
	} else if name := pick.MemberFrom(req.Context()); name != "" { // a redirect that the proxy's client has followed
		o.Member = slices.IndexFunc(p.members, func(m Member) bool { return m.Name == name })
		o.Pinned = o.Member >= 0
	}
	resp, member, err := p.sender.Send(p.set, req, o, r)
	if err == nil && resp.Header.Get("Location") != "" && r.last != nil {
		from := &hop{member: member, askedHost: req.URL.Host, sentHost: r.last.URL.Host}
		sent := cmp.Or(resp.Request, r.last)
		resp.Request = r.last.WithContext(context.WithValue(sent.Context(), hopKey{p}, from))
	}
	return resp, err
}

// CloseIdleConnections closes those of the Transport.
func (p *Pool) CloseIdleConnections() { p.transport.CloseIdleConnections() }

// A hop is a request that was answered with a redirect.
type hop struct {
	member int
	// http.Client resolves a relative Location against the host that it asked for.
	askedHost, sentHost string
}

type hopKey struct{ pool *Pool }

// followsRedirect reports whether a provider chose req's URL. The proxy, whose
// own client has followed the redirect, passes on the first request without its URL.
func followsRedirect(req *http.Request) bool {
	return req.Response != nil && (req.Response.Request == nil || req.Response.Request.URL != nil)
}

// redirectedFrom returns the hop that led to req, if the pool prepared that.
func (p *Pool) redirectedFrom(req *http.Request) *hop {
	if req.Response == nil || req.Response.Request == nil {
		return nil
	}
	from, _ := req.Response.Request.Context().Value(hopKey{p}).(*hop)
	return from
}

// covers reports whether a redirect to host stays with the member. h may be nil.
func (h *hop) covers(host string) bool {
	return h != nil && (strings.EqualFold(host, h.askedHost) || strings.EqualFold(host, h.sentHost))
}
