package ledger

import (
	"time"

	"github.com/throttle/throttle/store"
)

const (
	shortestKeep = time.Hour
	censusLife   = 10 * time.Second // how long a silent replica is still counted
	largestSkew  = time.Minute      // between the clocks of hosts
)

// A destination is the record of what its budgets have in common.
type destination struct {
	epoch   store.Stamp // when this record was made, by which replicas notice its loss
	expires instant
	reading // of the last exchange

	lifts        []mark
	liftCount    int64
	lastPauseEnd instant // after which no lift so far matters
}

// A reading is the time of one exchange, by the ledger and by the backend's clock.
// The clock is the earlier if it has been set back.
type reading struct{ now, clock instant }

// at returns the ledger's time at a later reading of the same clock. If that clock was set
// back, the ledger's time goes on at the clock's pace. But it gains no more in one step than
// the clock was behind, since a larger step may be the clock being put right.
func (r reading) at(clock instant) instant {
	elapsed := max(0, clock-r.clock)
	behind := r.now - clock
	return max(clock, r.now+min(elapsed, behind))
}

// tick moves the ledger's time on, and never back. It measures from own, this process's
// last reading, since the record's may be by another host's clock. It goes by the record's
// only if the clock is further behind than hosts can differ.
func (d *destination) tick(clock instant, own reading) {
	since := own
	if d.now-clock > largestSkew {
		since = d.reading
	}
	d.reading = reading{now: max(d.now, since.at(clock)), clock: clock}
}

// keep starts an epoch if there is none, and makes it last for at least life.
func (d *destination) keep(life time.Duration) {
	if d.epoch == 0 {
		d.epoch = store.Stamp(d.now.Microseconds())
	}
	d.expires = max(d.expires, end(d.now, nil, max(life, shortestKeep)))
}

// count adds this replica to those that have lately asked to be counted, and
// puts their number and its rank in a.
func (x *exchange) count(a *store.Answer) error {
	var census peers
	if err := x.read(censusKey, &census); err != nil {
		return err
	}
	census.dropExpired(x.now)
	census.join(x.batch.Replica).expires = x.now + censusLife
	a.Replicas = len(census)
	for _, p := range census {
		if p.replica < x.batch.Replica {
			a.Rank++
		}
	}
	x.write(censusKey, &census, x.now+censusLife)
	return nil
}
