package clients

import (
	"context"
	"net/http"
	"sync"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/bench/internal/load"
	"github.com/throttle/throttle/bench/internal/scenario"
)

// Ours is a throttle.Transport with every default, and the quota if there is one.
var Ours = Client{"ours", func(base http.RoundTripper, q scenario.Quota) http.RoundTripper {
	var config throttle.Config
	if q != (scenario.Quota{}) {
		config = throttle.ForHost("*", Limit(q))
	}
	config.Base = base
	transport, err := throttle.New(config)
	if err != nil {
		panic(err)
	}
	return transport
}}

// NeverWidening gives each tenant a Transport of its own, so that no pause can
// reach another tenant.
var NeverWidening = Client{"never-widening", func(base http.RoundTripper, q scenario.Quota) http.RoundTripper {
	var mu sync.Mutex
	transports := map[string]http.RoundTripper{}
	return load.Transport(func(r *http.Request) (*http.Response, error) {
		mu.Lock()
		transport := transports[Tenant(r)]
		if transport == nil {
			transport = Ours.New(base, q)
			transports[Tenant(r)] = transport
		}
		mu.Unlock()
		return transport.RoundTrip(r)
	})
}}

// Limit returns a quota as a user would configure it.
var Limit = scenario.Quota.Limit

type tenantKey struct{}

// ForTenant returns a context that names a tenant both to ours and to [Tenant].
func ForTenant(tenant string) context.Context {
	return throttle.WithTenant(context.WithValue(context.Background(), tenantKey{}, tenant), tenant)
}

// Tenant returns the tenant of a call made with [ForTenant].
func Tenant(r *http.Request) string {
	tenant, _ := r.Context().Value(tenantKey{}).(string)
	return tenant
}
