package mixed

import (
	"math"
	"net/http"
	"slices"
	"time"

	"github.com/throttle/throttle"
)

// An instant is the time since a world's traffic began.
type instant = time.Duration

const never instant = math.MaxInt64 / 2

// A span is the time from one instant up to another.
type span struct{ from, to instant }

var always = span{-never, never}

func (s span) has(t instant) bool       { return s.from <= t && t < s.to }
func (s span) touches(t instant) bool   { return s.from <= t && t <= s.to }
func (s span) overlaps(other span) bool { return s.from <= other.to && other.from <= s.to }
func (s span) length() time.Duration    { return s.to - s.from }

// A record is all that the judge knows of a world.
type record struct {
	seed     uint64
	features []string
	start    time.Time

	shared   bool          // the processes have a store
	maxQueue int           // the lowest that was configured
	latency  time.Duration // the least time in which a call is served
	jitter   time.Duration // by how much the way to the provider varies
	headroom float64       // the share of each reported quota that is left to others
	quotas   []*quota
	caps     []ownCap

	signed       []string // the hosts whose base transport adds a credential
	refusesAs429 []string // the hosts whose refusals come as responses

	calls     []*call
	drops     []drop
	holds     []hold
	storeDown []span // for as long as an outage may show
	excuses   []excuse
	notes     []note           // what the operator did
	shown     []string         // errors, events, pages and what the store holds
	atRest    []throttle.Stats // of each process, hours after the last call
}

// A drop is an event which says that a call has been refused for a full queue.
type drop struct {
	host string
	at   instant
}

// A route is where a call goes.
type route struct{ host, path string }

func (r route) String() string { return r.host + r.path }

// A call is one call by a user, with its redirects.
type call struct {
	id       int
	process  int
	entrance *Entrance
	route
	method      string
	header      http.Header
	body        string
	streamsBody bool // the request has no GetBody
	tokens      int
	tenant      string
	account     string // whose quota it spends, where a quota is for each account
	priority    throttle.Priority
	maxWait     time.Duration
	timeout     time.Duration // zero if it has no deadline
	cancelAfter time.Duration // zero if it is not cancelled
	job         *jobStep      // nil unless a job makes it
	options     []option
	luck        dice // for its attempts

	span
	attempts []*attempt
	outcome
}

func (c *call) idempotent() bool { return c.method != http.MethodPost }

// mayHaveActed reports whether making the call again could do its work twice.
func (c *call) mayHaveActed() bool {
	return !c.idempotent() && slices.ContainsFunc(c.attempts, (*attempt).tookEffect)
}

// count returns how many of the call's attempts match.
func (c *call) count(match func(*attempt) bool) int {
	n := 0
	for _, a := range c.attempts {
		if match(a) {
			n++
		}
	}
	return n
}

func (c *call) deadline() instant {
	if c.timeout == 0 {
		return never
	}
	return c.from + c.timeout
}

// contextEnd returns when the call's context ends.
func (c *call) contextEnd() instant {
	if c.cancelAfter == 0 {
		return c.deadline()
	}
	return min(c.deadline(), c.from+c.cancelAfter)
}

// An outcome is what a caller got.
type outcome struct {
	status     int // of a response, or zero
	text       string
	err        error
	refusal    *refusal
	returnAt   time.Time // the time that a job is told to come back, or zero
	receipted  int       // attempts, by its receipt
	bodyCloses int       // how often the request's body was closed
}

// A refusal is one of ours, whether it came as an error or as a response.
type refusal struct {
	reason     *reason // nil if it is not known
	retryAt    time.Time
	sent       bool
	asResponse bool
}

// An attempt is one request as the provider saw it. Its span is from the send until
// the caller had the answer, or gave up.
type attempt struct {
	call *call
	route
	method, body, credential string

	span
	service   span // from its arrival until it was served; zero if it never arrived
	answer    answer
	wait      time.Duration // that the answer asks for
	slow      time.Duration // added to its service
	location  route         // of a redirect
	reports   []report      // in the answer's headers
	abandoned bool          // the caller left before the answer came
}

// An answer is what the provider does with an attempt.
type answer string

const (
	accepted    answer = "accepted"
	seeOther    answer = "done, see other"
	moved       answer = "moved"
	overQuota   answer = "throttled by a quota"
	stray       answer = "throttled for no reason"
	unavailable answer = "done, then unavailable"
	failed      answer = "done, then a server error"
	reset       answer = "done, then the connection broke"
	panicked    answer = "done, then the base transport panicked"
	neverLeft   answer = "could not dial"
)

// statuses has the answers that come as a response.
var statuses = map[answer]int{
	accepted:    http.StatusOK,
	seeOther:    http.StatusSeeOther,
	moved:       http.StatusTemporaryRedirect,
	overQuota:   http.StatusTooManyRequests,
	stray:       http.StatusTooManyRequests,
	unavailable: http.StatusServiceUnavailable,
	failed:      http.StatusBadGateway,
}

func (a *attempt) arrived() bool    { return a.service != span{} }
func (a *attempt) throttled() bool  { return a.answer == overQuota || a.answer == stray }
func (a *attempt) redirected() bool { return a.answer == seeOther || a.answer == moved }
func (a *attempt) healthy() bool    { return a.answer == accepted || a.redirected() }

// counted reports whether the provider charged the attempt to its quotas.
func (a *attempt) counted() bool { return a.arrived() && !a.throttled() }

// tookEffect reports whether the attempt did the call's work. The GET that follows a 303 does none.
func (a *attempt) tookEffect() bool {
	return a.counted() && a.answer != moved && a.method != http.MethodGet
}

// A hold is a time in which the user has ruled out some calls.
type hold struct {
	kind    holdKind
	process int      // or everyProcess
	host    string   // empty for all
	paths   []string // nil for all
	span             // in which it is surely in force
}

type holdKind string

const (
	forbiddenHours holdKind = "forbidden hours"
	forbidden      holdKind = "a Forbid rule"
	paused         holdKind = "a pause"
	closed         holdKind = "Close"
)

const everyProcess = -1

func (h hold) covers(c *call, r route) bool {
	inProcess := h.process == everyProcess || h.process == c.process
	onHost := h.host == "" || h.host == r.host
	onPath := h.paths == nil || slices.Contains(h.paths, r.path)
	return inProcess && onHost && onPath
}

// An excuse lifts a check for a while.
type excuse struct {
	check *check
	span
}

// A note is a line of the timeline.
type note struct {
	at   instant
	text string
}

// A wait is a time in which the Transport had a call, and was not sending it.
type wait struct {
	call *call
	route
	span
}

// waits returns one wait before each of the call's attempts, and one after the last.
func (c *call) waits() []wait {
	var waits []wait
	next := wait{call: c, route: c.route, span: span{from: c.from}}
	for _, a := range c.attempts {
		next.to = a.from
		waits = append(waits, next)
		next.from = a.to
		if a.redirected() {
			next.route = a.location
		}
	}
	next.to = max(next.from, c.to)
	return append(waits, next)
}

func (c *call) lastWait() wait {
	waits := c.waits()
	return waits[len(waits)-1]
}

// atLongest returns the wait as long as it could have become.
func (w wait) atLongest() wait {
	w.to += w.call.maxWait
	return w
}
