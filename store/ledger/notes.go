package ledger

import (
	"bytes"
	"context"
	"strconv"
	"time"

	"github.com/throttle/throttle/internal/wire"
	"github.com/throttle/throttle/store"
)

// A note is the record of a [store.Note].
type note []byte

func (n *note) appendTo(data []byte) []byte { return append(data, *n...) }

func (n *note) readFrom(r *wire.NumberReader) error {
	*n = bytes.Clone(r.Rest())
	return nil
}

// swapNotes applies a batch of notes.
func (s *Store) swapNotes(ctx context.Context, batch *store.Batch) (store.Answer, error) {
	lock := strconv.FormatUint(batch.Scope, 16) + ":@"
	names := []string{lock}
	for _, n := range batch.Notes {
		names = append(names, lock+strconv.FormatUint(n.Key, 16))
	}
	var answer store.Answer
	err := s.transact(ctx, names, func(clock time.Time, values [][]byte) ([]Record, error) {
		x := exchange{batch: batch, keys: keys{names: names}, values: values, now: instant(clock.UnixNano())}
		var err error
		answer.Notes, err = x.swapNotes()
		return x.writes, err
	})
	if err != nil {
		return store.Answer{}, err
	}
	return answer, nil
}

// swapNotes writes the batch's new values if all the old ones are as it says. It returns
// the values that there then are.
func (x *exchange) swapNotes() ([][]byte, error) {
	// The first key is written only to keep such transactions apart.
	const lockKey, firstNoteKey = 0, 1
	lock := note(wire.AppendNumbers(nil, int64(x.now)))
	x.write(lockKey, &lock, x.now+answerLife)

	values := make([][]byte, len(x.batch.Notes))
	unchanged := true
	for i, n := range x.batch.Notes {
		if err := x.read(firstNoteKey+i, (*note)(&values[i])); err != nil {
			return nil, err
		}
		unchanged = unchanged && bytes.Equal(values[i], n.Old)
	}
	if !unchanged {
		return values, nil
	}
	for i, n := range x.batch.Notes {
		if len(n.New) > 0 {
			values[i] = n.New
			x.write(firstNoteKey+i, (*note)(&n.New), x.after(n.Keep))
		}
	}
	return values, nil
}
