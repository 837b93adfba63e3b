package ledger

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/wire"
	"github.com/throttle/throttle/store"
)

// A value is one byte of version, a record's numbers, and a CRC-32 of both.
// Later releases must read every version that was released.
const version = 1

// A record is what one key holds. Its zero value stands for an absent key.
type record interface {
	appendTo([]byte) []byte
	readFrom(*wire.NumberReader) error
}

func setupError(err error) error { return fmt.Errorf("ledger: %w: %w", budget.ErrStoreSetup, err) }

func (x *exchange) read(key int, into record) error {
	if x.values[key] == nil {
		return nil
	}
	if err := decode(x.values[key], into); err != nil {
		return setupError(fmt.Errorf("the record %q %w", x.keys.names[key], err))
	}
	return nil
}

func (x *exchange) write(key int, r record, expires instant) {
	const roomToGrow = 64 // bytes
	value := make([]byte, 0, len(x.values[key])+roomToGrow)
	value = append(value, version)
	value = withChecksum(r.appendTo(value))
	x.writes = append(x.writes, Record{Key: x.keys.names[key], Value: value, Expires: time.Unix(0, int64(expires))})
}

func withChecksum(data []byte) []byte {
	return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data))
}

func decode(value []byte, into record) error {
	n := len(value) - crc32.Size
	if n < 1 || binary.BigEndian.Uint32(value[n:]) != crc32.ChecksumIEEE(value[:n]) {
		return errors.New("is damaged: its checksum is wrong")
	}
	if value[0] != version {
		return fmt.Errorf("is version %d, and this release reads version %d; upgrade throttle", value[0], version)
	}
	r := wire.NewNumberReader(value[1:n])
	if err := cmp.Or(into.readFrom(r), r.Close()); err != nil {
		return fmt.Errorf("is damaged: %w", err)
	}
	return nil
}

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func (d *destination) appendTo(data []byte) []byte {
	data = wire.AppendNumbers(data, int64(d.epoch), int64(d.expires), int64(d.now), int64(d.clock), d.liftCount, int64(d.lastPauseEnd), int64(len(d.lifts)))
	for _, lift := range d.lifts {
		data = lift.appendTo(data)
	}
	return data
}

func (d *destination) readFrom(r *wire.NumberReader) error {
	d.epoch = store.Stamp(r.Next())
	d.expires = instant(r.Next())
	d.now = instant(r.Next())
	d.clock = instant(r.Next())
	d.liftCount = r.Next()
	d.lastPauseEnd = instant(r.Next())
	d.lifts = make([]mark, r.Count())
	for i := range d.lifts {
		d.lifts[i] = readMark(r)
	}
	return nil
}

func (m mark) appendTo(data []byte) []byte {
	return wire.AppendNumbers(data, int64(m.group.Host), int64(m.group.Rule), m.lifts, int64(m.until))
}

func readMark(r *wire.NumberReader) (m mark) {
	m.group.Host = uint32(r.Next())
	m.group.Rule = uint32(r.Next())
	m.lifts = r.Next()
	m.until = instant(r.Next())
	return m
}

func (k *knownRules) appendTo(data []byte) []byte {
	data = wire.AppendNumbers(data, int64(len(*k)))
	for _, r := range *k {
		data = wire.AppendNumbers(data, int64(r.Calls), int64(r.Period), int64(r.Limit), r.Position, r.Number)
	}
	return data
}

func (k *knownRules) readFrom(r *wire.NumberReader) error {
	*k = make(knownRules, r.Count())
	for i := range *k {
		(*k)[i] = store.Rule{Calls: uint32(r.Next()), Period: uint32(r.Next()), Limit: uint32(r.Next()), Position: r.Next(), Number: r.Next()}
	}
	return nil
}

func (p *peers) appendTo(data []byte) []byte {
	data = wire.AppendNumbers(data, int64(len(*p)))
	for _, p := range *p {
		data = wire.AppendNumbers(data, int64(p.replica), p.units, int64(p.expires))
	}
	return data
}

func (p *peers) readFrom(r *wire.NumberReader) error {
	*p = make(peers, r.Count())
	for i := range *p {
		(*p)[i] = peer{replica: uint64(r.Next()), units: r.Next(), expires: instant(r.Next())}
	}
	return nil
}

// A line is stored as peers are, which is all that the release 34d35eb can read. So the
// rest of a place is in the last digits of its expiry: the priority as microseconds, and
// one more than its passes as nanoseconds. That release writes only whole microseconds.
func (l *line) appendTo(data []byte) []byte {
	stored := make(peers, len(*l))
	for i, p := range *l {
		stored[i] = p.peer
		if p.priority != 0 || p.passed != 0 {
			stored[i].expires = wholeMillis(p.expires) + instant(uint8(p.priority))*time.Microsecond + instant(p.passed+1)
		}
	}
	return stored.appendTo(data)
}

func (l *line) readFrom(r *wire.NumberReader) error {
	var stored peers
	err := stored.readFrom(r)
	*l = make(line, len(stored))
	for i, p := range stored {
		(*l)[i].peer = p
		if nanos := p.expires % time.Microsecond; nanos > 0 {
			(*l)[i].expires = p.expires.Truncate(time.Millisecond)
			(*l)[i].priority = int8((p.expires % time.Millisecond).Microseconds())
			(*l)[i].passed = min(int(nanos)-1, store.MaxOvertakes)
		}
	}
	return err
}

func (b *sharedBudget) appendTo(data []byte) []byte {
	data = b.pause.appendTo(data)
	data = wire.AppendNumbers(data, bit(b.doubtful), int64(b.idleAt))
	data = b.line.appendTo(data)
	data = b.holders.appendTo(data)
	data, _ = b.account.AppendBinary(data) // it never fails
	return data
}

func (b *sharedBudget) readFrom(r *wire.NumberReader) error {
	b.pause = readMark(r)
	b.doubtful = r.Next() != 0
	b.idleAt = instant(r.Next())
	return cmp.Or(b.line.readFrom(r), b.holders.readFrom(r), b.account.UnmarshalBinary(r.Rest()))
}

// A lastAnswer is the record of a replica's latest batch, kept so that a repeat
// of the batch gets the same answer and changes nothing.
type lastAnswer struct {
	serial uint64
	store.Answer
}

func (a *lastAnswer) appendTo(data []byte) []byte {
	data = wire.AppendNumbers(data, int64(a.serial), int64(a.Stamp), int64(a.Epoch), int64(a.Replicas), int64(a.Rank), a.Lifts, int64(len(a.Results)))
	for _, r := range a.Results {
		data = wire.AppendNumbers(data, int64(r.Outcome), int64(r.Draw), int64(r.Wait), int64(r.Rivals), bit(r.Doubtful), int64(len(r.Left)))
		data = wire.AppendNumbers(data, r.Left...)
	}
	if slices.ContainsFunc(a.Results, func(r store.Result) bool { return r.LowestRival != 0 }) {
		for _, r := range a.Results { // only its own replica reads an answer, so it may grow
			data = wire.AppendNumbers(data, int64(r.LowestRival))
		}
	}
	return data
}

func (a *lastAnswer) readFrom(r *wire.NumberReader) error {
	a.serial = uint64(r.Next())
	a.Stamp = store.Stamp(r.Next())
	a.Epoch = store.Stamp(r.Next())
	a.Replicas = int(r.Next())
	a.Rank = int(r.Next())
	a.Lifts = r.Next()
	a.Results = make([]store.Result, r.Count())
	for i := range a.Results {
		result := &a.Results[i]
		result.Outcome = store.Outcome(r.Next())
		result.Draw = int(r.Next())
		result.Wait = time.Duration(r.Next())
		result.Rivals = int(r.Next())
		result.Doubtful = r.Next() != 0
		result.Left = make([]int64, r.Count())
		for j := range result.Left {
			result.Left[j] = r.Next()
		}
	}
	lowest := wire.NewNumberReader(r.Rest())
	for i := range a.Results {
		a.Results[i].LowestRival = int8(lowest.Next()) // zero if there are none
	}
	return nil
}
