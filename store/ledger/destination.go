package ledger

import (
	"time"

	"github.com/throttle/throttle/store"
)

const (
	shortestKeep = time.Hour
	censusLife   = 10 * time.Second // how long a silent replica is still counted
	longestStall = time.Minute
)

// A destination is the record of what its budgets have in common.
type destination struct {
	epoch   store.Stamp // when this record was made, by which replicas notice its loss
	expires instant
	now     instant // the ledger's time at the last exchange
	clock   instant // the backend's, which is earlier if it has been set back

	lifts        []mark
	liftCount    int64
	lastPauseEnd instant // after which no lift so far matters
}

// tick returns the ledger's time, which never goes back. It waits for a clock
// that is a little behind. With one that is far behind it runs on at that
// clock's pace, or a wrong date, once corrected, would stop every refill.
func (d *destination) tick(clock instant) instant {
	if behind := d.now - clock; behind > longestStall {
		d.now += min(max(0, clock-d.clock), behind)
	}
	d.now, d.clock = max(d.now, clock), clock
	return d.now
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
