package redisstore

import (
	"context"
	_ "embed"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/throttle/throttle/store"
)

var (
	//go:embed script/notes.lua
	notesSource string
	notesScript = redis.NewScript(notesSource)
)

// swapNotes applies a batch of notes.
func (s *Store) swapNotes(ctx context.Context, batch *store.Batch) (store.Answer, error) {
	prefix := scopePrefix(s.prefix, batch.Scope) + "note:"
	keys, arguments := make([]string, len(batch.Notes)), make([]any, 0, 3*len(batch.Notes))
	for i, n := range batch.Notes {
		keys[i] = prefix + strconv.FormatUint(n.Key, 16)
		arguments = append(arguments, n.Old, n.New, max(0, n.Keep.Milliseconds())+1)
	}
	values, err := notesScript.Run(ctx, s.client, keys, arguments...).StringSlice()
	if err != nil {
		return store.Answer{}, s.explain(err)
	}
	answer := store.Answer{Notes: make([][]byte, len(values))}
	for i, value := range values {
		answer.Notes[i] = []byte(value)
	}
	return answer, nil
}
