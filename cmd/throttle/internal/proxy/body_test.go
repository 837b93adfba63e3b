package proxy

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle/internal/httpbody"
)

// bodyOf gives a text both ways that a client can send it.
var bodyOf = map[string]func(string) io.Reader{
	"with a length": func(text string) io.Reader { return strings.NewReader(text) },
	"chunked":       chunked,
}

func eachBody(t *testing.T, test func(*testing.T, func(string) io.Reader)) {
	for name, body := range bodyOf {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, body) }) })
	}
}

func TestThrottledBodyIsSentAgain(t *testing.T) {
	eachBody(t, func(t *testing.T, body func(string) io.Reader) {
		var calls atomic.Int32
		r := newRig(t, single+"rules: [{per: 'body:to', limit: 1/m}]", func(w http.ResponseWriter, req *http.Request) {
			data, _ := io.ReadAll(req.Body)
			if calls.Add(1) == 1 {
				w.WriteHeader(http.StatusTooManyRequests)
			}
			_, _ = w.Write(data)
		})
		for _, text := range []string{`{"to": "a"}`, `{"to": "b"}`} {
			start := time.Now()
			a := do(r.client, request("/", body(text), "Content-Type: application/json"))
			if waited := time.Since(start) >= time.Minute; a.StatusCode != http.StatusOK || a.text != text || waited != strings.Contains(text, `"a"`) {
				t.Errorf("%d %q after %v", a.StatusCode, a.text, time.Since(start))
			}
		}
	})
}

func TestCallOfAClientThatLeftIsNotSent(t *testing.T) {
	for _, rule := range []string{"{limit: 1/m}", "{limit: 1/m, per: 'body:to'}"} {
		for _, size := range []int{3, httpbody.DefaultMax, httpbody.DefaultMax + 1, testDisk} {
			t.Run(fmt.Sprint(rule, size), func(t *testing.T) {
				eachBody(t, func(t *testing.T, body func(string) io.Reader) {
					r := newRig(t, single+"rules: ["+rule+"]", nil)
					r.get("/")
					ctx, cancel := context.WithTimeout(t.Context(), time.Second)
					defer cancel()
					if _, err := r.client.Do(request("/", body(strings.Repeat("x", size))).WithContext(ctx)); err == nil {
						t.Fatal("the call did not wait")
					}
					synctest.Wait()
					r.expectMetrics(`throttle_proxy_hangups_total{stage="waiting"} 1`, "throttle_proxy_body_bytes 0", "throttle_proxy_body_disk_bytes 0")
					if time.Sleep(time.Hour); len(r.arrived()) != 1 {
						t.Errorf("%d calls arrived", len(r.arrived()))
					}
				})
			})
		}
	}
}

func TestClientThatLeavesHalfwayThroughItsBody(t *testing.T) {
	for _, head := range []string{"Content-Length: 9\r\n\r\n", "Content-Length: 9000000\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n9\r\n"} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, single+"rules: [limit: 1/m]", nil)
			r.get("/")
			conn := r.raw("POST / HTTP/1.1\r\nHost: p\r\n" + head + "half")
			time.Sleep(time.Second)
			conn.Close()
			time.Sleep(time.Hour)
			if r.expectMetrics(`throttle_proxy_hangups_total{stage="waiting"} 1`); len(r.arrived()) != 1 {
				t.Errorf("%q: %d calls arrived", head, len(r.arrived()))
			}
		})
	}
}

func TestClientThatLeavesAfterItsCallWasSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, single+"rules: []", func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() })
		conn := r.raw("GET / HTTP/1.1\r\nHost: p\r\n\r\n")
		synctest.Wait()
		conn.Close()
		synctest.Wait()
		r.expectMetrics(`throttle_proxy_hangups_total{stage="sent"} 1`)
	})
}

func TestLargeBodyArrivesWholeWhateverTheDiskTakes(t *testing.T) {
	var text strings.Builder
	for i := 0; text.Len() < testDisk+3<<20; i++ {
		fmt.Fprintf(&text, "%999d\n", i)
	}
	for _, works := range []bool{true, false} {
		dir := t.TempDir()
		if !works {
			dir = filepath.Join(dir, "missing")
		}
		t.Setenv("TMPDIR", dir)
		t.Setenv("TMP", dir)
		eachBody(t, func(t *testing.T, body func(string) io.Reader) {
			r := newRig(t, single+"rules: [limit: 1/m]", nil)
			r.get("/")
			done := r.start(request("/", body(text.String())))
			synctest.Wait()
			if used := r.disk.used.Load(); used > testDisk || used > testDisk/2 != works || strings.Contains(r.logged(), "on disk") == works {
				t.Errorf("%d bytes are on disk, and the log is %s", used, r.logged())
			}
			if a := <-done; a.text != text.String() {
				t.Errorf("%d, with %d of %d bytes", a.StatusCode, len(a.text), text.Len())
			}
			synctest.Wait()
			if left, _ := os.ReadDir(dir); len(left) > 0 || r.disk.used.Load() != 0 {
				t.Errorf("%v and %d bytes are left", left, r.disk.used.Load())
			}
		})
	}
}

func TestWaitMayOutlastTheIdleTime(t *testing.T) {
	eachBody(t, func(t *testing.T, body func(string) io.Reader) {
		r := newRig(t, single+"rules: [limit: 1/4m]", nil)
		for _, size := range []int{1, 10, httpbody.DefaultMax, 3 * httpbody.DefaultMax} {
			text := strings.Repeat("x", size)
			if a := do(r.client, request("/", body(text))); a.text != text {
				t.Errorf("%d bytes: %d %.200s", size, a.StatusCode, a.text)
			}
		}
	})
}

func TestBodyMemoryIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, single+"rules: [limit: 1/s]", nil)
		r.get("/")
		text := strings.Repeat("x", httpbody.DefaultMax)
		var waiting []<-chan answer
		for range testMemory / (2 * httpbody.DefaultMax) {
			waiting = append(waiting, r.start(request("/", strings.NewReader(text))))
		}
		synctest.Wait()
		r.expect(do(r.client, request("/", strings.NewReader("x"))), 429, "body_memory_full")
		r.expect(r.get("/"), 200, "")
		for _, done := range waiting {
			r.expect(<-done, 200, "")
		}
		if synctest.Wait(); r.memory.used.Load() != 0 {
			t.Errorf("%d bytes are still held", r.memory.used.Load())
		}
	})
}

func TestSmallChunkedBodiesHoldOnlyTheirSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, single+"rules: [limit: 1/s]", nil)
		var waiting []<-chan answer
		for range 20 {
			waiting = append(waiting, r.start(request("/", chunked("hello"))))
			synctest.Wait()
		}
		for _, done := range waiting {
			r.expect(<-done, 200, "")
		}
	})
}

func TestStreamsStreamBothWays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, single+"rules: [limit: 1 concurrent]", func(w http.ResponseWriter, req *http.Request) {
			control := http.NewResponseController(w)
			_ = control.EnableFullDuplex()
			_ = control.Flush()
			for lines := bufio.NewScanner(req.Body); lines.Scan(); _ = control.Flush() {
				_, _ = io.WriteString(w, lines.Text()+"\n")
			}
		})
		body, send := io.Pipe()
		resp := must(r.client.Do(request("/", body)))
		defer resp.Body.Close()
		defer send.Close()
		expectEchoes(t, send, bufio.NewReader(resp.Body))
	})
}

// expectEchoes goes on for longer than the idle time.
func expectEchoes(t *testing.T, send io.Writer, receive *bufio.Reader) {
	for range 5 {
		must(io.WriteString(send, "ping\n"))
		if got, err := receive.ReadString('\n'); got != "ping\n" {
			t.Fatalf("%q, %v", got, err)
		}
		time.Sleep(testIdle / 2)
	}
}

func TestUpgrade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, single+"rules: [limit: 1 concurrent]", func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.Copy(conn, conn)
		})
		resp := must(r.client.Do(request("/", nil, "Connection: Upgrade", "Upgrade: echo")))
		defer resp.Body.Close()
		expectEchoes(t, resp.Body.(io.Writer), bufio.NewReader(resp.Body))
	})
}

func TestStalledClientsAreDropped(t *testing.T) {
	for name, text := range map[string]string{
		"in a small body":  "POST /stall HTTP/1.1\r\nHost: p\r\nContent-Length: 9\r\n\r\nhalf",
		"in a large body":  "POST /stall HTTP/1.1\r\nHost: p\r\nContent-Length: 9000000\r\n\r\nhalf",
		"in a stream":      "POST /stall HTTP/1.1\r\nHost: p\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
		"without a reader": "GET /stall HTTP/1.1\r\nHost: p\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, single+"rules: [limit: 1 concurrent]", func(w http.ResponseWriter, req *http.Request) {
					_, _ = io.Copy(io.Discard, req.Body)
					w.Header().Set("Content-Length", "1048576") // a flush blocks on a mutex, which stops virtual time
					_, _ = w.Write(make([]byte, 1<<20))
				})
				r.raw(text)
				time.Sleep(testIdle + time.Second)
				r.expect(r.get("/", "Throttle-Max-Wait: 0"), 200, "")
				if r.memory.used.Load() != 0 {
					t.Errorf("%d bytes are still held", r.memory.used.Load())
				}
			})
		})
	}
}

// slowly sends a body in chunks, of which the last comes after 300 ms.
func slowly(text string) io.Reader {
	body, send := io.Pipe()
	go func() {
		_, _ = io.WriteString(send, text[1:])
		time.Sleep(300 * time.Millisecond)
		_, _ = io.WriteString(send, text[:1])
		send.Close()
	}()
	return body
}

func TestSlowChunkedBodiesHoldOnlyTheirSize(t *testing.T) {
	for _, c := range []struct{ calls, size int }{{300, 100}, {4, 100 << 10}} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, single+"max_wait: 1h\nrules: [{limit: 1/s, per: 'body:to'}]", nil)
			text := strings.Repeat("x", c.size)
			var waiting []<-chan answer
			for i := range c.calls {
				waiting = append(waiting, r.start(request("/", slowly(text))))
				if synctest.Wait(); i%10 == 9 || c.size > smallBody { // the rig has 4 MiB
					time.Sleep(400 * time.Millisecond)
				}
			}
			for _, done := range waiting {
				if a := <-done; a.text != text {
					t.Fatalf("%d bytes: %d %.200s", c.size, a.StatusCode, a.text)
				}
			}
			if synctest.Wait(); r.memory.used.Load() != 0 {
				t.Errorf("%d bytes are still held", r.memory.used.Load())
			}
		})
	}
}

func TestChunkedBodiesThatOutgrowTheMemoryTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, single+"rules: []", nil)
		text := strings.Repeat("x", httpbody.DefaultMax)
		var waiting []<-chan answer
		for range 10 {
			body, send := io.Pipe()
			time.AfterFunc(time.Second, func() {
				_, _ = io.WriteString(send, text)
				send.Close()
			})
			waiting = append(waiting, r.start(request("/", body)))
			synctest.Wait()
		}
		for _, done := range waiting {
			if a := <-done; a.text != text {
				t.Errorf("%d %.200s", a.StatusCode, a.text)
			}
		}
	})
}
