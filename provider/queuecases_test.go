package provider_test

import (
	"cmp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/throttletest"
)

// A queueCase sends a backlog to a stand-in. No call may be lost, and 0.95 of the
// quota must be used.
type queueCase struct {
	name      string
	call      call
	calls     int
	ideal     time.Duration // what the calls beyond the first burst take at the quota's rate
	throttles int           // the most that it may take to learn the limit
	shortfall float64       // by how much it is known to miss 0.95

	limits  []throttletest.Limit
	headers throttletest.Dialect
	refuse  throttletest.Responder
	service time.Duration // if calls are slow
}

func enforcing(algorithms ...throttletest.Algorithm) (limits []throttletest.Limit) {
	for _, a := range algorithms {
		limits = append(limits, throttletest.Limit{Algorithm: a})
	}
	return limits
}

func (tt queueCase) check(t *testing.T, load loader) {
	t.Run("queue/"+tt.name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			network := network
			network.Service = cmp.Or(tt.service, network.Service)
			api := throttletest.New(throttletest.Config{Limits: tt.limits, Headers: tt.headers, Refuse: tt.refuse, Network: network})
			took := drain(t, transportFor(t, load(), api), tt.calls, tt.call.numbered)
			use := (tt.ideal + tt.service).Seconds() / took.Seconds()
			if t.Logf("%+v at %.3f of the quota", api.Counts(), use); api.Counts().Refused > tt.throttles || use < 0.95-tt.shortfall {
				t.Fail()
			}
		})
	})
}

// A sizeCase is one call and its response, and the budget that they leave.
type sizeCase struct {
	call   call
	answer answer
	rule   string
	key    []string
	limit  budget.Limit
	spent  int64
}

func (tt sizeCase) check(t *testing.T, load loader) {
	t.Run("size/"+tt.rule, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			tr := transportFor(t, load(), tt.answer)
			_, sendErr := tt.call.send(impatient(t), tr)
			host, _, _ := strings.Cut(tt.call.url, "/")
			usage, err := tr.Usage(t.Context(), throttle.Budget{Host: host, Rule: tt.rule, Key: tt.key})
			if err = cmp.Or(sendErr, err); err != nil || !usage.Limit.Equal(tt.limit) || usage.Spent != tt.spent {
				t.Errorf("%d of %v spent, want %d of %v; %v", usage.Spent, usage.Limit, tt.spent, tt.limit, err)
			}
		})
	})
}
