package redisstore

import (
	"fmt"
	"slices"
	"time"

	"github.com/throttle/throttle/budget"
	"github.com/throttle/throttle/store"
)

// The script answers with a head, what is left of each budget, and remarks on the
// claims that were not simply granted.
const headLength, remarkLength = 7, 5

var errMisfit = fmt.Errorf("redisstore: %w: the script's answer does not fit the batch", budget.ErrStoreSetup)

// decode reads the script's answer.
func decode(numbers []int64, b *store.Batch) (store.Answer, error) {
	if len(numbers) < headLength {
		return store.Answer{}, errMisfit
	}
	head, rest := numbers[:headLength], numbers[headLength:]
	a := store.Answer{ // head[0] is the serial
		Stamp:    store.Stamp(head[1]),
		Epoch:    store.Stamp(head[2]),
		Replicas: int(head[3]),
		Rank:     int(head[4]),
		Lifts:    head[5],
	}
	if renumbered := head[6] != 0; renumbered {
		a.Numbers = rest
	}
	if !a.Applied(b) {
		return a, nil
	}
	var err error
	a.Results, err = decodeResults(rest, b.Claims)
	return a, err
}

func decodeResults(numbers []int64, claims []store.Claim) ([]store.Result, error) {
	draws := 0
	for _, c := range claims {
		draws += len(c.Draws)
	}
	left := make([]int64, draws)
	results := make([]store.Result, len(claims))
	for i, c := range claims {
		results[i].Left, left = left[:len(c.Draws)], left[len(c.Draws):]
		for j, d := range c.Draws {
			if d.Limit == nil {
				continue
			}
			if len(numbers) == 0 {
				return nil, errMisfit
			}
			results[i].Left[j], numbers = numbers[0], numbers[1:]
		}
	}

	for remark := range slices.Chunk(numbers, remarkLength) {
		claim := remark[0]
		if len(remark) < remarkLength || claim < 0 || claim >= int64(len(results)) {
			return nil, errMisfit
		}
		r := &results[claim]
		r.Outcome = store.Outcome(remark[1] % 4)
		r.LowestRival = int8(-(remark[1] / 4 % 256))
		r.Rivals = int(remark[1] / 1024)
		r.Draw = int(remark[2])
		r.Wait = time.Duration(remark[3]) * time.Microsecond
		r.Doubtful = remark[4] != 0
	}
	return results, nil
}
