package redisstore

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/internal/link/stored"
	"github.com/throttle/throttle/store"
)

const (
	peek      = -1 // less its patience, as a claim's patience
	unchecked = -1 // as a draw's reserve

	replicaIDs = 1 << 53 // as many as Lua's numbers tell apart
)

// A request is a batch as the script takes it: keys, and one JSON array of
// numbers. What draws have in common is written once, and named by its index.
type request struct {
	keys   index[uint64]
	limits index[budget.Limit]
	wants  index[want]

	updates, claims list
}

var requests = sync.Pool{New: func() any { return new(request) }}

func (r *request) release() {
	r.keys.reset()
	r.limits.reset()
	r.wants.reset()
	requests.Put(r)
}

// A want is a draw, less its key.
type want struct {
	limit, units, reserve, priority, term, grain int64
	probe, noLine, more                          bool
}

// An index numbers distinct values from 1, as Lua does.
type index[T comparable] struct {
	values []T
	at     map[T]int64 // empty while a search is quicker
}

func (x *index[T]) of(value T) int64 {
	const few = 8
	if len(x.at) == 0 {
		if i := slices.Index(x.values, value); i >= 0 {
			return int64(i + 1)
		}
	} else if at, ok := x.at[value]; ok {
		return at
	}
	x.values = append(x.values, value)
	if len(x.values) > few {
		if x.at == nil {
			x.at = map[T]int64{}
		}
		for i := len(x.at); i < len(x.values); i++ {
			x.at[x.values[i]] = int64(i + 1)
		}
	}
	return int64(len(x.values))
}

func (x *index[T]) reset() {
	x.values = x.values[:0]
	clear(x.at)
}

// A list is the inside of a JSON array, with a comma after each item.
type list []byte

func (l list) numbers(numbers ...int64) list {
	for _, n := range numbers {
		l = append(strconv.AppendInt(l, n, 10), ',')
	}
	return l
}

func (l list) flag(set bool) list { return append(strconv.AppendBool(l, set), ',') }

// open starts an array within l, and close ends it.
func (l list) open() list { return append(l, '[') }

func (l list) close() list { return append(bytes.TrimSuffix(l, []byte(",")), "],"...) }

func bit(set bool) int64 {
	if set {
		return 1
	}
	return 0
}

func encode(prefix string, b *store.Batch) (keys []string, argument []byte) {
	r := requests.Get().(*request)
	defer r.release()
	r.updates = r.appendUpdates(r.updates[:0], b.Updates)
	r.claims = r.appendClaims(r.claims[:0], b.Claims)

	l := make(list, 0, 256+len(r.updates)+len(r.claims)).open()
	l = l.numbers(int64(b.Replica%replicaIDs), int64(b.Serial), int64(b.Epoch), b.Keep.Milliseconds())
	l = r.appendLimits(l.open()).close()
	l = r.appendWants(l.open()).close()
	l = append(l.open(), r.claims...).close()
	if len(r.updates)+len(b.Rules) > 0 { // the script is quicker without
		l = append(l.open(), r.updates...).close()
	}
	if len(b.Rules) > 0 {
		l = l.open()
		for _, rule := range b.Rules {
			l = l.open().numbers(int64(rule.Calls), int64(rule.Period), int64(rule.Limit), rule.Position, rule.Number).close()
		}
		l = l.close()
	}
	return r.keyNames(prefix, b), bytes.TrimSuffix(l.close(), []byte(","))
}

func (r *request) appendLimits(l list) list {
	for _, limit := range r.limits.values {
		l = l.open().numbers(int64(limit.Shape()), limit.Size())
		l = append(strconv.AppendFloat(l, limit.Rate()/1e6, 'g', -1, 64), ',')
		l = l.numbers(stored.Micros(limit.Period()), bit(limit.ByClock())).close()
	}
	return l
}

func (r *request) appendWants(l list) list {
	for _, w := range r.wants.values {
		l = l.open().numbers(w.limit, w.units, w.reserve, w.priority, w.term, w.grain).flag(w.probe).flag(w.noLine).flag(w.more).close()
	}
	return l
}

// fixedKeys come before the budgets' own.
const fixedKeys = 4

// scopePrefix starts a destination's keys. The braces keep them on one node of a cluster.
func scopePrefix(prefix string, scope uint64) string {
	digits := strconv.AppendUint(make([]byte, 0, 16), scope, 16)
	return prefix + ":v1:{" + string(digits) + "}:"
}

func (r *request) keyNames(prefix string, b *store.Batch) []string {
	prefix = scopePrefix(prefix, b.Scope)
	keys := make([]string, 0, fixedKeys+len(r.keys.values))
	var all strings.Builder // so that the keys share one allocation
	all.Grow(cap(keys) * (len(prefix) + 16))
	add := func(name string, digits []byte) {
		start := all.Len()
		all.WriteString(prefix)
		all.WriteString(name)
		all.Write(digits)
		keys = append(keys, all.String()[start:])
	}
	digits := make([]byte, 0, 16)
	add("epoch", nil)
	add("replicas", nil)
	add("info", nil)
	add("answer:", strconv.AppendUint(digits, b.Replica, 16))
	for _, key := range r.keys.values {
		add("", strconv.AppendUint(digits, key, 16))
	}
	return keys
}

func (r *request) appendUpdates(l list, updates []store.Update) list {
	for _, u := range updates {
		var key int64
		if u.Op != store.Lift {
			key = fixedKeys + r.keys.of(u.Key)
		}
		if u.Op == store.Lift || u.Op == store.Pause {
			u.Units = int64(u.Group.Host)
			u.Used = int64(u.Group.Rule)
			u.Stamp = store.Stamp(bit(u.Doubtful))
		}
		l = l.numbers(int64(u.Op), key, r.limit(u.Limit), int64(u.Stamp),
			stored.Micros(u.From), stored.Rounding(u.Limit, u.From), stored.Micros(u.To), stored.Rounding(u.Limit, u.To), u.Units, u.Used)
	}
	return l
}

func (r *request) appendClaims(l list, claims []store.Claim) list {
	for _, c := range claims {
		patience := max(0, c.Patience.Microseconds())
		if c.Peek {
			patience = peek - patience
		}
		l = l.numbers(patience, int64(len(c.Draws)))
		for _, d := range c.Draws {
			if d.Unchecked {
				d.Reserve = unchecked
			}
			w := want{
				limit: r.limit(d.Limit), units: d.Units, reserve: d.Reserve, priority: int64(d.Priority),
				term: stored.Micros(d.Term), grain: stored.Rounding(d.Limit, d.Term), probe: d.Probe, noLine: d.NoLine, more: d.More,
			}
			l = l.numbers(fixedKeys+r.keys.of(d.Key), r.wants.of(w))
		}
	}
	return l
}

// limit returns l's index, or 0 for none.
func (r *request) limit(l *budget.Limit) int64 {
	if l == nil {
		return 0
	}
	return r.limits.of(*l)
}
