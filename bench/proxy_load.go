package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// The client and the upstream here write bytes to sockets. With net/http at both
// ends they would take two thirds of the time, and hide what a proxy costs.

const hammerConnections = 32

var plainResponse = []byte("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 512\r\n\r\n" + strings.Repeat("x", 512))

// serveFixed gives every request the same response.
func serveFixed(l net.Listener, response []byte) {
	for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
		go func() {
			defer conn.Close()
			for in := bufio.NewReader(conn); skipMessage(in) == nil; {
				_, _ = conn.Write(response) // the next read reports a failure
			}
		}()
	}
}

// hammer sends request on every connection for the given time, and returns the
// answers a second.
func hammer(t *testing.T, addr, request string, length time.Duration) float64 {
	var answered atomic.Int64
	var wg sync.WaitGroup
	message, start := []byte(request), time.Now()
	for range hammerConnections {
		wg.Go(func() {
			conn, err := net.Dial("tcp", addr)
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			for in := bufio.NewReaderSize(conn, 64<<10); time.Since(start) < length; answered.Add(1) {
				_, _ = conn.Write(message) // the read reports a failure
				if err := skipMessage(in); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	return float64(answered.Load()) / time.Since(start).Seconds()
}

// skipMessage reads one request, or one response with status 200.
func skipMessage(in *bufio.Reader) error {
	for length, chunked := 0, false; ; {
		line, err := in.ReadSlice('\n')
		if err != nil {
			return err
		}
		line = bytes.TrimSpace(line)
		if status, ok := bytes.CutPrefix(line, []byte("HTTP/1.1 ")); ok && string(status) != "200 OK" {
			return fmt.Errorf("the answer is %s", status)
		}
		if value, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length, err = strconv.Atoi(string(value))
		}
		chunked = chunked || string(line) == "Transfer-Encoding: chunked"
		if len(line) == 0 && chunked {
			if _, err = io.Copy(io.Discard, httputil.NewChunkedReader(in)); err != nil {
				return err
			}
			length = len("\r\n")
		}
		if len(line) == 0 {
			_, err = in.Discard(length)
		}
		if len(line) == 0 || err != nil {
			return err
		}
	}
}
