package engine

import (
	"time"

	"github.com/throttle/throttle/retryafter"
)

// Kind is what an answer means for its call. The values are throttle.Kind's.
type Kind uint8

// The kinds of answer.
const (
	Passed Kind = iota
	Throttled
	Unavailable
	Busy
	Final
)

func (k Kind) pauses() bool { return k == Throttled || k == Unavailable }

// Outcome is a throttle.Verdict, with its names and units in normal form.
type Outcome struct {
	Kind      Kind
	Status    int // for events; zero if the protocol has none
	Wait      time.Duration
	Rules     []string
	Used      []Cost
	Quotas    []Quota
	Slowdowns []Slowdown
	// Amendable says that more will be known later.
	Amendable bool
}

// Quota is a provider's report on the budget of a rule, or else of the lane.
type Quota struct {
	retryafter.Quota
	Rule string
	Used int64 // if above zero, the rule's limit supplies the rest
}

// Slowdown keeps the calls on a rule's budget, or else in the lane, Gap apart.
type Slowdown struct {
	Rule string
	Gap  time.Duration
}
