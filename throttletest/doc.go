// Package throttletest is a fake rate-limited API, for testing programs that
// call a real one.
//
// A [Provider] counts each call when it arrives, and refuses those over its
// limits. Use it as an [net/http.RoundTripper] under [testing/synctest], where
// an hour of traffic takes milliseconds, or serve it as a [net/http.Handler].
// A [Meter] runs one algorithm with time as an argument, and no HTTP.
//
// Real providers also misbehave. A [Fault] refuses calls that are within the
// limits: at random, for one object or credential, or during an outage. A
// [Dialect] reports the quotas in headers, truthfully or not. A [Limit] may hold
// for one endpoint, or only for a while.
//
// The package shares no code with the limiters in this module, so that it can
// judge them.
package throttletest
