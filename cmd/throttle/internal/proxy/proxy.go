// Package proxy puts a throttle.Transport behind an HTTP server. It holds no
// throttling logic of its own.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/configfile"
	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/httpbody"
)

// Options are the settings that a reload does not change.
type Options struct {
	// Base sends the calls. Nil means [NewBase].
	Base *http.Transport
	// Log gets the Transport's events and the proxy's own. Nil discards them.
	Log *slog.Logger
	// BodyMemory bounds the bytes of request bodies that are held, in all.
	BodyMemory int64
	// BodyDisk bounds the bytes of larger bodies that wait in temporary files.
	BodyDisk int64
	// IdleTimeout bounds how long a client may leave its connection, its request
	// body or our response without progress.
	IdleTimeout time.Duration
	// AdminToken, if set, is needed to pause and resume. Without it, they work only
	// if the admin address is on loopback.
	AdminToken string
	// ShowTenants puts the names of tenants on the status page and in /status.
	ShowTenants bool
}

// Proxy is an http.Handler that forwards to the upstreams of a config file.
type Proxy struct {
	options   Options
	log       *slog.Logger
	httpLog   *log.Logger
	transport *throttle.Transport
	routes    atomic.Pointer[routes]
	memory    *allowance
	disk      *allowance
	metrics   *metrics
	draining  atomic.Bool
	// reloadError says why the last reload failed, which may be before the Transport saw it.
	reloadError atomic.Pointer[string]
	hops        hops

	configure sync.Mutex      // serialises changes of the rules
	config    throttle.Config // in force
}

// New returns the proxy for a file, whose Config may have a Store. It changes the
// rules of wildcard upstreams in the file, so that each host has its own budgets.
func New(file *configfile.File, o Options) (*Proxy, error) {
	if o.Base == nil {
		o.Base = NewBase()
	}
	p := &Proxy{options: o, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler))}
	p.memory, p.disk = newAllowance(o.BodyMemory), newAllowance(o.BodyDisk)
	p.httpLog = p.errorLog()
	routes, err := p.newRoutes(file)
	if err != nil {
		return nil, err
	}
	p.routes.Store(routes)
	p.config = file.Config
	p.config.Destinations = routes.destinations
	p.config.Base, p.config.OnEvent = sender{o.Base}, throttle.LogTo(p.log)
	p.transport, err = throttle.New(p.config)
	if err != nil {
		return nil, err
	}
	if err := routes.openPools(p.transport, nil); err != nil {
		return nil, err
	}
	routes.plans.apply(p.transport, nil)
	p.metrics = newMetrics(p)
	return p, nil
}

// Reload puts the rules of the file that read returns in force, and keeps what was
// spent. If read fails or the file is invalid, the old rules stay.
func (p *Proxy) Reload(read func() (*configfile.File, error)) error {
	file, err := read()
	if err == nil {
		err = p.enforce(file)
	}
	if err != nil {
		p.reloadError.Store(new(err.Error()))
		p.metrics.configOK.Set(0)
		p.log.Error("reload failed; the old rules stay", "error", err)
		return err
	}
	p.reloadError.Store(nil)
	p.metrics.configOK.Set(1)
	p.log.Info("reloaded")
	return nil
}

func (p *Proxy) enforce(file *configfile.File) error {
	p.configure.Lock()
	defer p.configure.Unlock()
	if p.draining.Load() {
		return errors.New("the proxy is shutting down")
	}
	routes, err := p.newRoutes(file)
	if err != nil {
		return err
	}
	if err := routes.openPools(p.transport, p.routes.Load()); err != nil {
		return err
	}
	// Calls may still wait for an upstream that is gone. Without its rules, they
	// would all go at once.
	config := file.Config
	config.Destinations = slices.Clone(routes.destinations)
	for _, old := range p.config.Destinations {
		stays := slices.ContainsFunc(routes.destinations, func(d throttle.Destination) bool { return d.Host == old.Host })
		if !stays && !hasWildcardFor(file, old.Host) {
			config.Destinations = append(config.Destinations, old)
		}
	}
	if err := p.transport.Reload(config); err != nil {
		return err
	}
	p.config = config
	routes.plans.apply(p.transport, p.routes.Load().plans)
	p.routes.Store(routes)
	return nil
}

// hasWildcardFor reports whether the file has a wildcard that covers the destination.
func hasWildcardFor(file *configfile.File, destination string) bool {
	for _, u := range file.Upstreams {
		hostname := strings.TrimSuffix(destination, ":"+u.URL.Port())
		if u.Covers(strings.Replace(hostname, "*", "any", 1)) {
			return true
		}
	}
	return false
}

// newRoutes makes the checks that only the proxy needs, and gives each host under a
// wildcard its own budgets.
func (p *Proxy) newRoutes(file *configfile.File) (r *routes, err error) {
	r = &routes{byName: map[string]*upstream{}, maxBody: int64(cmp.Or(file.Config.MaxBody, httpbody.DefaultMax))}
	r.maxWait = cmp.Or(file.Config.MaxWait, engine.DefaultMaxWait)
	if room(r.maxBody, r.maxBody) > p.memory.size {
		return nil, fmt.Errorf("the memory for bodies (%d bytes) must be at least twice max_body (%d bytes)", p.memory.size, r.maxBody)
	}
	for i, source := range file.Upstreams {
		d := &file.Config.Destinations[i]
		u := &upstream{Upstream: source, readsBodies: d.Classify != nil, linkFields: newLinkFields(&source), rules: d.Rules}
		if err := cmp.Or(u.check(), u.checkReload(p.routes.Load())); err != nil {
			return nil, &configfile.Error{File: file.Name, Line: source.Line, Err: err}
		}
		if u.isWildcard() {
			d.Rules = separateHosts(d.Rules)
		}
		r.byName[u.Name] = u
	}
	r.destinations, err = r.addMemberHosts(file)
	if err != nil {
		return nil, err
	}
	r.plans, err = hostPlansOf(file)
	return r, err
}

// ServeHTTP forwards a request, or answers with a problem.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routes, c := p.routes.Load(), &call{proxy: p}
	var bad *problem
	c.target, bad = routes.find(r)
	if bad == nil {
		c.in, bad = withOptions(beforeSignatureEnds(r, routes.maxWait))
	}
	if bad == nil && r.ContentLength != 0 {
		b := &body{proxy: p}
		defer b.release()
		c.in, bad = b.take(w, c.in, routes.maxBody)
		c.backlog = b.backlog
	}
	if bad != nil {
		p.answer(w, bad)
		return
	}
	c.forward(w)
}

// dropIfGone counts a client that has hung up, and ends its handler with no answer.
func (p *Proxy) dropIfGone(r *http.Request, sending bool) {
	if cause := context.Cause(r.Context()); cause == nil || errors.Is(cause, errCutOff) {
		return
	}
	stage := "waiting"
	if sending {
		stage = "sent"
	}
	p.metrics.hangUps.WithLabelValues(stage).Inc()
	p.log.Debug("a client hung up", "stage", stage)
	panic(http.ErrAbortHandler) // returning would write a 200
}
