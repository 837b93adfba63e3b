package httpbody

import (
	"errors"
	"io"
	"net/http"
	"runtime"
	"slices"
	"sync"
)

// This file notices the end of a response body: that it was read to its
// end, closed, or dropped by a caller who did neither.

// MaxTail is how much of the end of a body is kept.
const MaxTail = 8 << 10

// A watchedBody is a response body whose end matters.
type watchedBody struct {
	*ending
	original, copied *http.Response
	cleanup          runtime.Cleanup
}

// An ending is the part of a watchedBody that others may refer to, so that a
// body which the caller drops can be collected, and so noticed.
type ending struct {
	body io.ReadCloser

	mu      sync.Mutex // Close may run during Read
	done    func()     // nil once it has been called
	useTail func([]byte)
	tail    []byte
}

// WatchEnd returns resp with a body that calls done, once, when it ends. Before that, unless
// the body was dropped, it gives the last MaxTail bytes to useTail, which may be nil.
func WatchEnd(resp *http.Response, done func(), useTail func([]byte)) *http.Response {
	e := &ending{body: resp.Body, done: done, useTail: useTail}
	// The base transport may hold on to resp, which must not keep the body alive.
	copied := *resp
	b := &watchedBody{ending: e, original: resp, copied: &copied}
	copied.Body = b
	if conn, ok := resp.Body.(io.Writer); ok && resp.StatusCode == http.StatusSwitchingProtocols {
		copied.Body = upgradedBody{b, conn}
	}
	b.cleanup = runtime.AddCleanup(b, (*ending).dropped, e)
	return &copied
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	b.keep(p[:n])
	if err != nil {
		b.copied.Trailer = b.original.Trailer
		b.end()
	}
	runtime.KeepAlive(b)
	return n, err
}

func (b *watchedBody) Close() error {
	err := b.body.Close()
	b.end()
	b.cleanup.Stop()
	runtime.KeepAlive(b)
	return err
}

func (e *ending) keep(data []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.useTail == nil {
		return
	}
	data = data[max(0, len(data)-MaxTail):]
	if len(e.tail)+len(data) > 2*MaxTail {
		e.tail = slices.Delete(e.tail, 0, len(e.tail)+len(data)-MaxTail)
	}
	e.tail = append(e.tail, data...)
}

func (e *ending) end() {
	e.mu.Lock()
	done := e.done
	useTail := e.useTail
	tail := e.tail
	e.done = nil
	e.useTail = nil
	e.tail = nil
	e.mu.Unlock()
	if done != nil {
		defer done()
	}
	if useTail != nil {
		useTail(tail[max(0, len(tail)-MaxTail):])
	}
}

// dropped runs once nothing can use the body any more.
func (e *ending) dropped() {
	e.mu.Lock()
	open := e.done != nil
	e.useTail = nil
	e.mu.Unlock()
	if open {
		go func() { // closing may block, which a cleanup must not
			e.body.Close()
			e.end()
		}()
	}
}

// An upgradedBody is the connection of a 101 response, which stays writable.
type upgradedBody struct {
	*watchedBody
	conn io.Writer
}

func (u upgradedBody) Write(p []byte) (int, error) {
	defer runtime.KeepAlive(u.watchedBody)
	return u.conn.Write(p)
}

func (u upgradedBody) CloseWrite() error {
	if conn, ok := u.conn.(interface{ CloseWrite() error }); ok {
		return conn.CloseWrite()
	}
	return errors.ErrUnsupported
}
