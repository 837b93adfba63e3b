package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/throttle/throttle/bench/internal/suite"
	"github.com/throttle/throttle/configfile"
	"github.com/throttle/throttle/internal/proxy"
)

var proxySuite = suite.Suite{Name: "proxy", Title: "The proxy", Run: func(t *testing.T, o suite.Options) []suite.Table {
	return []suite.Table{proxyThroughput(t, o), proxyLinks(t, o), proxyCurl(t, o)}
}}

const (
	proxyRounds = 15
	proxyRound  = 200 * time.Millisecond
)

var proxyRequests = []struct{ name, text string }{
	{"GET", "GET /v1/items HTTP/1.1\r\nHost: proxy\r\nAuthorization: Bearer key\r\n\r\n"},
	{"POST 1 KiB, with a tenant", "POST /v1/items HTTP/1.1\r\nHost: proxy\r\nAuthorization: Bearer key\r\nThrottle-Tenant: acme\r\n" +
		"Content-Length: 1024\r\n\r\n" + strings.Repeat("x", 1024)},
}

func proxyThroughput(t *testing.T, o suite.Options) suite.Table {
	table := suite.NewTable("Throughput", "Ours, calls/s", "Bare ReverseProxy", "Ratio", "With a buffer pool", "Ratio")
	l := listenOnLoopback(t)
	go serveFixed(l, plainResponse)
	upstream := &url.URL{Scheme: "http", Host: l.Addr().String()}
	addrs := []string{startOurProxy(t, upstream), startBareProxy(t, upstream, nil, nil), startBareProxy(t, upstream, new(bufferPool), nil)}
	for _, request := range proxyRequests {
		if o.Rows.Selects(request.name) {
			compareProxies(t, o, &table, request.name, addrs, request.text)
		}
	}
	return table
}

// compareProxies adds a row for our proxy and two others. It runs them in turn, in
// short rounds, so that other load on the machine falls on all alike. Each figure is
// the median of the rounds.
func compareProxies(t *testing.T, o suite.Options, table *suite.Table, name string, addrs []string, request string) {
	rates, ratios := make([][]float64, len(addrs)), make([][]float64, len(addrs))
	for _, addr := range addrs {
		hammer(t, addr, request, proxyRound) // opens the upstream connections
	}
	for round := range o.Scaled(proxyRounds) {
		for turn := range addrs {
			i := (round + turn) % len(addrs)
			rates[i] = append(rates[i], hammer(t, addrs[i], request, proxyRound))
		}
		for i := range addrs {
			ratios[i] = append(ratios[i], rates[0][round]/rates[i][round])
		}
	}
	table.Addf("%s|%.0f|%.0f|%.2f|%.0f|%.2f", name, middle(rates[0]), middle(rates[1]), middle(ratios[1]), middle(rates[2]), middle(ratios[2]))
}

func middle(figures []float64) float64 { return slices.Sorted(slices.Values(figures))[len(figures)/2] }

// startOurProxy has two rules that every call is charged to, and none has to wait for.
func startOurProxy(t *testing.T, upstream *url.URL) string {
	file, err := configfile.Parse("bench", strings.NewReader(fmt.Sprintf(`version: 1
upstream: %s
rules:
  - limit: 1000000/s burst 1000000
  - {match: "/v1/{collection}", per: "header:Authorization", limit: 1000000/s}
`, upstream)))
	if err != nil {
		t.Fatal(err)
	}
	p, err := proxy.New(file, proxy.Options{BodyMemory: 256 << 20, IdleTimeout: 90 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	l := listenOnLoopback(t)
	ctx, stop := context.WithCancel(context.Background())
	t.Cleanup(stop)
	go func() { _ = p.Serve(ctx, l, nil, time.Second) }() // hammer reports a proxy that is not there
	return l.Addr().String()
}

// startBareProxy has our base transport: the default keeps two idle connections,
// and would spend its time dialling.
func startBareProxy(t *testing.T, upstream *url.URL, buffers httputil.BufferPool, modify func(*http.Response) error) string {
	server := &http.Server{Handler: &httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(upstream) },
		Transport:      proxy.NewBase(),
		BufferPool:     buffers,
		ModifyResponse: modify,
	}}
	l := listenOnLoopback(t)
	t.Cleanup(func() { server.Close() })
	go func() { _ = server.Serve(l) }()
	return l.Addr().String()
}

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Put(b []byte) { p.pool.Put((*[32 << 10]byte)(b)) }

func (p *bufferPool) Get() []byte {
	if b, ok := p.pool.Get().(*[32 << 10]byte); ok {
		return b[:]
	}
	return make([]byte, 32<<10)
}

func listenOnLoopback(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}
