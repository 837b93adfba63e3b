module github.com/throttle/throttle/examples/smtp

go 1.26.0

require (
	github.com/emersion/go-smtp v0.26.0
	github.com/throttle/throttle v0.0.0-20270104055948-cf4fb6439ecc
)

require (
	github.com/cenkalti/backoff/v4 v4.3.0 // indirect
	github.com/emersion/go-sasl v0.0.0-20241020182733-b788ff22d5a6 // indirect
	github.com/tidwall/gjson v1.21.0 // indirect
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.3.0 // indirect
	golang.org/x/time v0.16.0 // indirect
)

replace github.com/throttle/throttle => ../../
