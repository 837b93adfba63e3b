package provider

import (
	"hash/maphash"

	lru "github.com/hashicorp/golang-lru/v2"
)

var hashSeed = maphash.MakeSeed()

// newCache returns a place for what a profile learns from responses. It is
// bounded, so it must hold only what the next response would teach again.
func newCache[K comparable, V any]() *lru.Cache[K, V] {
	cache, _ := lru.New[K, V](4096) // which fails only for a size below one
	return cache
}
