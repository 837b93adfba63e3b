package provider_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle/throttletest"
)

// These providers have no profile, and headers that are easy to misread.

// Hetzner's bucket regains a call each second, and its reset is when it is full.
func TestHetznerIsNotTakenForAWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		meter := func(w http.ResponseWriter, _ *http.Request, v throttletest.Verdict) {
			q := v.Quotas[0]
			w.Header().Set("RateLimit-Limit", "3600")
			w.Header().Set("RateLimit-Remaining", fmt.Sprint(q.Remaining))
			w.Header().Set("RateLimit-Reset", fmt.Sprint(q.Reset.Unix()))
			if v.Wait > 0 {
				w.WriteHeader(http.StatusTooManyRequests)
			}
		}
		api := throttletest.New(throttletest.Config{
			Limits: []throttletest.Limit{{Algorithm: throttletest.TokenBucket(1, time.Second, 3600)}}, Accept: meter, Refuse: meter, Network: network,
		})
		tr, began := transportFor(t, nil, api), time.Now()
		for range 400 {
			drain(t, tr, 10, always(get("api.hetzner.cloud/v1/servers")))
		}
		if took := time.Since(began); took > 440*time.Second {
			t.Errorf("400 calls beyond the burst took %v", took)
		}
	})
}

// Docker Hub counts only the manifests that are pulled.
func TestDockerHubHoldsOnlyManifests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tr := transportFor(t, nil, baseFunc(func(r *http.Request) (*http.Response, error) {
			if !strings.Contains(r.URL.Path, "/manifests/") {
				return answer{}.RoundTrip(r)
			}
			return answer{headers: headers{"RateLimit-Limit": "100;w=21600", "RateLimit-Remaining": "0;w=21600"}}.RoundTrip(r)
		}))
		const image = "registry-1.docker.io/v2/library/alpine/"
		drain(t, tr, 1, always(get(image+"manifests/latest")))
		if took := drain(t, tr, 8, get(image+"blobs/sha256:#").numbered); took > 2*time.Second {
			t.Errorf("the layers took %v", took)
		}
		if took := drain(t, tr, 1, always(call{method: http.MethodHead, url: image + "manifests/latest"})); took > 2*time.Second {
			t.Errorf("HEAD took %v", took)
		}
	})
}
