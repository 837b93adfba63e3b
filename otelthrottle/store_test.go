package otelthrottle_test

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

type failingStore struct{ err error }

func (s failingStore) Exchange(context.Context, *store.Batch) (store.Answer, error) {
	return store.Answer{}, s.err
}

func TestAStoreFailureHasItsOwnErrorType(t *testing.T) {
	for want, cause := range map[string]error{"store_down": io.EOF, "store_setup": budget.ErrStoreSetup} {
		synctest.Test(t, func(t *testing.T) {
			cfg := throttle.ForHost("api.example.com", budget.SlidingWindow(1, time.Second))
			cfg.Store, cfg.Outage.Policy = failingStore{cause}, throttle.Refuse
			m := newMeters()
			err := get(t.Context(), m.wrap(cfg), api)
			var got string
			for _, metric := range m.metrics() {
				if waits, ok := metric.Data.(metricdata.Histogram[float64]); ok {
					value, _ := waits.DataPoints[0].Attributes.Value("error.type")
					got = value.AsString()
				}
			}
			if got != want {
				t.Errorf("error.type is %q for %v, want %q", got, err, want)
			}
			time.Sleep(time.Hour) // until the Transport stops trying the store
		})
	}
}
