module github.com/throttle/throttle/sqlitestore

go 1.26.0

require (
	github.com/cenkalti/backoff/v4 v4.3.0
	github.com/ncruces/go-sqlite3 v0.38.0
)

require (
	github.com/tidwall/gjson v1.21.0 // indirect
	golang.org/x/time v0.16.0 // indirect
)

require (
	github.com/ncruces/go-sqlite3-wasm/v6 v6.7.35401 // indirect
	github.com/ncruces/julianday v1.0.0 // indirect
	github.com/throttle/throttle v0.0.0-20270104055948-cf4fb6439ecc
	github.com/tidwall/match v1.1.1 // indirect
	github.com/tidwall/pretty v1.3.0 // indirect
	golang.org/x/sys v0.50.0 // indirect
)

// Users of this module ignore this line, and get the version required above.
replace github.com/throttle/throttle => ../
