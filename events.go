package throttle

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
	"weak"

	"github.com/throttle/throttle/internal/engine"
	"github.com/throttle/throttle/internal/match"
)

// EventKind says what an [Event] is about.
type EventKind string

// The kinds of event.
const (
	// EventWait is a call starting to wait, for at least Wait.
	EventWait EventKind = "wait"
	// EventThrottle is a throttle, with its Status and the Wait that it asked for.
	EventThrottle EventKind = "throttle"
	// EventPause is a lane or budget pausing, for at least Wait. After
	// [Transport.Pause], Detail says so.
	EventPause EventKind = "pause"
	// EventResume is the end of a pause.
	EventResume EventKind = "resume"
	// EventRefusal is a call that is not sent. Err is its [*Error].
	EventRefusal EventKind = "refusal"
	// EventLearned is a new quota or pace, which Detail describes.
	EventLearned EventKind = "learned"
	// EventMissingKey is a call that lacks the key in Detail. A rule raises it at
	// most once a minute.
	EventMissingKey EventKind = "missing key"
	// EventNoMatch is a destination becoming [DestinationStats.NeverMatched], and
	// Detail says where the calls go instead. It is raised once.
	EventNoMatch EventKind = "no match"
	// EventAlert is a rule passing a mark in its [Alert], which Detail describes.
	EventAlert EventKind = "alert"
	// EventDisagree is a rule whose limit is not the provider's, and Detail gives both. It
	// is raised once for each figure of the rule's. See [Transport.Suggest].
	EventDisagree EventKind = "disagree"
	// EventStoreDown is the start of an [Outage], whose cause is in Err.
	EventStoreDown EventKind = "store down"
	// EventStoreUp is its end.
	EventStoreUp EventKind = "store up"
	// EventStoreLost is the Store found empty. The Transport tells it what it has spent.
	EventStoreLost EventKind = "store lost"
	// EventDropped says in Detail how many events the hook was too slow for.
	EventDropped EventKind = "dropped"
)

// Event is something that a Transport did or noticed. It holds no secret.
type Event struct {
	Kind EventKind
	Time time.Time
	Host string // the Destination's, or the call's under a wildcard
	Rule string // empty for a lane or a whole host
	Key  string // a [KeyHash], or a hash that tells one lane from another, or empty

	Wait   time.Duration
	Status int
	Err    error
	Detail string

	// Observed marks what would have happened, but for [Config.Observe]. A throttle is real.
	Observed bool
}

// Alert says when a rule raises [EventAlert], once for each episode. With
// [Rule.During], it watches only those hours.
type Alert struct {
	// Spent is a share of the limit, such as 0.8. An episode begins when one
	// budget has spent that much, and ends when it is back under half of it.
	Spent float64

	// CallsPerMinute marks a surge. An episode begins when more calls than this
	// ask for the rule within a minute, whether or not they get to go. It ends
	// after a minute with fewer.
	CallsPerMinute int

	// RunsOut is how much warning to give, such as an hour. An episode begins when
	// the [Forecast] is that one budget runs out within this time, and before it
	// refills. It ends when even twice the rate would not do that.
	RunsOut time.Duration
}

// LogTo returns a [Config.OnEvent] that logs to l: waits at level Debug, what
// ends or is learned at Info, and the rest at Warn.
func LogTo(l *slog.Logger) func(Event) {
	return func(e Event) {
		level := slog.LevelWarn
		switch e.Kind {
		case EventWait:
			level = slog.LevelDebug
		case EventResume, EventLearned, EventStoreUp:
			level = slog.LevelInfo
		}
		ctx := context.Background()
		if !l.Enabled(ctx, level) {
			return
		}
		record := slog.NewRecord(e.Time, level, "throttle: "+string(e.Kind), 0)
		add := func(present bool, attr slog.Attr) {
			if present {
				record.AddAttrs(attr)
			}
		}
		add(e.Observed, slog.Bool("observed", true))
		add(e.Host != "", slog.String("host", e.Host))
		add(e.Rule != "", slog.String("rule", e.Rule))
		add(e.Key != "", slog.String("key", e.Key))
		add(e.Wait != 0, slog.Duration("wait", e.Wait))
		add(e.Status != 0, slog.Int("status", e.Status))
		add(e.Err != nil, slog.Any("error", e.Err))
		add(e.Detail != "", slog.String("detail", e.Detail))
		_ = l.Handler().Handle(ctx, record) // as slog.Logger does: there is nowhere to report it
	}
}

// startEvents makes the queue that takes the engine's events to t.hook.
func (t *Transport) startEvents() {
	current := new(atomic.Pointer[func(Event)])
	reported := match.Reported{} // needs no lock: events come one at a time
	ref := weak.Make(t)          // a store's heartbeats stop when the Transport is collected
	t.hook = current
	t.events = engine.NewEvents(func(e engine.Event) {
		hook := *current.Load()
		if e.Kind != engine.EventManyUnruled {
			hook(exportEvent(e))
			return
		}
		t := ref.Value()
		if t == nil {
			return
		}
		for _, m := range t.mismatches(t.counted()) {
			host, detail := reported.Add(m)
			if host != "" {
				hook(Event{Kind: EventNoMatch, Time: time.Now(), Host: host, Detail: detail})
			}
		}
	})
}

func exportEvent(e engine.Event) Event {
	//exhaustruct:enforce
	return Event{
		Kind: EventKind(e.Kind.String()), Time: e.Time, Host: e.Host, Rule: e.Rule, Key: e.Key,
		Wait: e.Wait, Status: e.Status, Err: exported(e.Err), Detail: e.Detail, Observed: e.Observed,
	}
}
