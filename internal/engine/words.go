package engine

// These are numbers, so that an obstacle stays small. Each one's String is the value of the
// constant of that name in package throttle, which explains it. A test compares the two.

//go:generate go run golang.org/x/tools/cmd/stringer@v0.54.0 -linecomment -type Cause,Source,EventKind -output words_string.go

// Cause is the kind of thing that holds a call.
type Cause uint8

// The causes.
const (
	noCause     Cause = iota
	CauseBudget       // budget
	CausePause        // pause
	CauseQuota        // quota
	CausePace         // pace
	CauseRetry        // retry
	CauseTurn         // turn
	CauseStore        // store
)

// Source says who set a [Hold].
type Source uint8

// The sources.
const (
	Configured Source = iota + 1 // configured
	Stated                       // stated
	Guessed                      // guessed
)

// EventKind says what an [Event] is about.
type EventKind uint8

// The kinds of event.
const (
	EventWait       EventKind = iota // wait
	EventThrottle                    // throttle
	EventPause                       // pause
	EventResume                      // resume
	EventRefusal                     // refusal
	EventLearned                     // learned
	EventMissingKey                  // missing key
	EventNoMatch                     // no match
	EventAlert                       // alert
	EventDisagree                    // disagree
	EventStoreDown                   // store down
	EventStoreUp                     // store up
	EventStoreLost                   // store lost
	EventDropped                     // dropped

	// EventManyUnruled is not for users. It prompts a search for rules that match nothing.
	EventManyUnruled
)
