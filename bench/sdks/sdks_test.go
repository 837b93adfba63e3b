package sdks_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/bench/sdks"
)

func eachCase(t *testing.T, check func(*testing.T, sdks.Case)) {
	for _, c := range append(sdks.Cases(), sdks.BackendCases()...) {
		t.Run(c.String(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { check(t, c) })
		})
	}
}

func TestBacklog(t *testing.T) {
	eachCase(t, func(t *testing.T, c sdks.Case) {
		if got := c.Backlog(t, 1); got.Throttled > 0 || got.Lost > 0 || got.Use < 0.9 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestLastingThrottle(t *testing.T) {
	eachCase(t, func(t *testing.T, c sdks.Case) {
		got := c.Block(t)
		if got.Requests != sdks.MaxAttempts || !got.Typed {
			t.Errorf("%d requests; the SDK's own error: %v", got.Requests, got.Typed)
		}
		if !errors.Is(got.Refusal, throttle.ErrWaitTooLong) || got.Refusals != 1 {
			t.Errorf("a call during the pause got %v, after %d refusals", got.Refusal, got.Refusals)
		}
		if strings.Contains(got.Output, sdks.Secret) || !strings.Contains(got.Output, "Kind:pause") {
			t.Errorf("want a pause and no secret in:\n%s", got.Output)
		}
	})
}

func ExampleCases() {
	fmt.Println(sdks.Cases()[0])
	// Output: go-github, search, 30/min
}
