package queue

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTicketOrderAgreesWithASearch(t *testing.T) {
	byTicket := func(a, b *Waiter) int { return cmp.Compare(a.Ticket, b.Ticket) }
	byTries := func(a, b *Waiter) int { return cmp.Or(cmp.Compare(a.Tries, b.Tries), byTicket(a, b)) }
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var order ticketOrder
		var in, out []*Waiter
		for ticket := range uint64(400) {
			w := &Waiter{Ticket: ticket}
			if i := rng.IntN(1 + 2*len(out)); i < len(out) {
				w = out[i]
				out = slices.Delete(out, i, i+1)
				w.Tries += rng.IntN(2)
			}
			order.add(w)
			in = append(in, w)
			if order.first() != slices.MinFunc(in, byTicket) || order.last() != slices.MaxFunc(in, byTicket) ||
				order.leastTried() != slices.MinFunc(in, byTries) {
				t.Fatalf("seed %d: out of order after ticket %d", seed, w.Ticket)
			}
			for len(in) > 0 && rng.IntN(2) == 0 {
				i := rng.IntN(len(in))
				order.remove(in[i])
				out = append(out, in[i])
				in = slices.Delete(in, i, i+1)
			}
		}
	}
}

// BenchmarkComingBack has any one waiter leave a lane and come back.
func BenchmarkComingBack(b *testing.B) {
	for _, length := range []int{1000, 30_000} {
		b.Run(fmt.Sprint(length), func(b *testing.B) {
			var order ticketOrder
			waiters := make([]Waiter, length)
			for i := range waiters {
				waiters[i].Ticket = uint64(i)
				order.add(&waiters[i])
			}
			for b.Loop() {
				w := &waiters[rand.IntN(length)]
				order.remove(w)
				w.Tries++
				order.add(w)
			}
		})
	}
}
