package proxy

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/throttle/throttle/internal/engine"
)

const (
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	unwindTime     = time.Second // for calls that have been cut off to end
)

var errCutOff = errors.New("calls were still open at the end of the drain time")

// Serve forwards the requests that come to l until ctx ends, and then drains for
// at most the given time. admin, which may be nil, gets the status page, control,
// health and metrics. The proxy takes no calls after Serve has returned.
func (p *Proxy) Serve(ctx context.Context, l, admin net.Listener, drain time.Duration) (err error) {
	calls, cutOff := context.WithCancelCause(context.Background())
	defer func() {
		cutOff(nil) // which ends upgraded connections, and so frees their slots
		err = errors.Join(err, within(unwindTime, p.transport.Shutdown))
	}()
	failed := make(chan error, 2)
	start := func(l net.Listener, h http.Handler) *http.Server {
		s := &http.Server{
			Handler:           h,
			BaseContext:       func(net.Listener) context.Context { return calls },
			MaxHeaderBytes:    maxHeaderBytes,
			ReadHeaderTimeout: min(headerTimeout, p.options.IdleTimeout),
			IdleTimeout:       p.options.IdleTimeout,
			ErrorLog:          p.httpLog,
		}
		go func() { failed <- s.Serve(idleListener{l, p.options.IdleTimeout}) }()
		return s
	}
	server := start(l, p)
	defer server.Close()
	if admin != nil {
		defer start(admin, p.adminHandler(admin.Addr())).Close()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	// The second half is left for the answers.
	if err := p.shortenWaits(drain / 2); err != nil {
		return err
	}
	p.log.Info("draining", "for_at_most", drain)
	if within(drain, server.Shutdown) == nil {
		return nil
	}
	_ = p.transport.Close() // those that still wait hear that they were not sent; Shutdown reports its error
	cutOff(errCutOff)
	_ = within(unwindTime, server.Shutdown)
	return errCutOff
}

func within(d time.Duration, shutDown func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	return shutDown(ctx)
}

// shortenWaits has the Transport refuse the calls that would outlast the drain, so
// that their clients know that they were not sent.
func (p *Proxy) shortenWaits(most time.Duration) error {
	p.configure.Lock()
	defer p.configure.Unlock()
	p.draining.Store(true)
	p.config.MaxWait = cmp.Or(min(cmp.Or(p.config.MaxWait, engine.DefaultMaxWait), most), -1)
	return p.transport.Reload(p.config)
}

// An idleListener drops clients that stop reading, which would otherwise hold a
// Concurrent slot for ever. Server.WriteTimeout would end long streams too.
type idleListener struct {
	net.Listener
	idle time.Duration
}

func (l idleListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &idleConn{conn, l.idle}, nil
}

type idleConn struct {
	net.Conn
	idle time.Duration
}

func (c *idleConn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(c.idle)) // the write will report a closed connection
	return c.Conn.Write(p)
}

// CloseWrite lets net/http get a last answer through before it closes.
func (c *idleConn) CloseWrite() error {
	if conn, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
