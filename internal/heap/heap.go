// Package heap is a binary heap whose items know their own place, so that any
// of them can be moved or removed in O(log n) with no search and no allocation.
package heap

// Item is what a Heap holds: a pointer to a struct that embeds a Place.
type Item[T any] interface {
	// Before reports whether the item belongs nearer the top than other.
	Before(other T) bool
	// Spot returns where the item records its position.
	Spot() *Place
}

// Place is an item's position in one Heap. The zero Place is outside it.
type Place struct {
	plusOne int32 // its index, plus one
}

// Spot returns p, so that embedding a Place provides half of Item.
func (p *Place) Spot() *Place { return p }

// InHeap reports whether the item is in a Heap.
func (p *Place) InHeap() bool { return p.plusOne != 0 }

// Heap keeps its least item at index 0. The zero Heap is empty.
type Heap[T Item[T]] []T

// Put adds item, or restores the order after it has changed.
func (h *Heap[T]) Put(item T) {
	place := item.Spot()
	if !place.InHeap() {
		*h = append(*h, item)
		place.plusOne = int32(len(*h))
	}
	if len(*h) > 1 {
		h.sift(item, int(place.plusOne)-1)
	}
}

// Remove takes item out, if it is in.
func (h *Heap[T]) Remove(item T) {
	place := item.Spot()
	if !place.InHeap() {
		return
	}
	at, end := int(place.plusOne)-1, len(*h)-1
	place.plusOne = 0
	var zero T
	last := (*h)[end]
	(*h)[end] = zero
	*h = (*h)[:end]
	if at < end {
		h.sift(last, at)
	}
	const worthShrinking = 1024
	if cap(*h) > worthShrinking && end < cap(*h)/4 {
		*h = append(make(Heap[T], 0, 2*end), *h...) // give a past backlog's memory back
	}
}

// sift stores item at index i, or as far above or below as the order needs.
func (h Heap[T]) sift(item T, i int) {
	for i > 0 && item.Before(h[(i-1)/2]) {
		h.set(i, h[(i-1)/2])
		i = (i - 1) / 2
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].Before(h[child]) {
			child++
		}
		if !h[child].Before(item) {
			break
		}
		h.set(i, h[child])
		i = child
	}
	h.set(i, item)
}

func (h Heap[T]) set(i int, item T) {
	h[i] = item
	item.Spot().plusOne = int32(i + 1)
}
