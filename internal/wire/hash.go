package wire

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
)

// This file turns the values that identify a budget, which may be secrets,
// into 64-bit hashes. Should two ever collide they would share a budget, which
// errs on the safe side.

// A HashFunc folds one more value into a hash.
type HashFunc func(id uint64, value string) uint64

var seed = maphash.MakeSeed()

// LocalHash is quick, and holds only within one process.
func LocalHash(id uint64, value string) uint64 { return Mix(id, maphash.String(seed, value)) }

// StableHash is the same in every process and release, and cannot be reversed.
func StableHash(id uint64, value string) uint64 {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(make([]byte, 0, 128), id), value...))
	return binary.BigEndian.Uint64(sum[:])
}

// Mix combines two hashes, in order. It is the same in every release.
func Mix(a, b uint64) uint64 { return (a^a>>29)*0x9e3779b97f4a7c15 + b }

// HashWithoutIDs adds to id the segments of path that have no digit, which IDs
// nearly always have.
func HashWithoutIDs(id uint64, path string) uint64 {
	const prime = 1099511628211 // of FNV-1a, which is quick for a few bytes
	segment, isID := id, false
	for _, c := range []byte(path) {
		switch {
		case c > '9' || c < '/':
			segment = (segment ^ uint64(c)) * prime
		case c != '/':
			isID = true
		case isID || segment == id: // an ID, or nothing
			segment, isID = id, false
		default:
			id = Mix(segment, 0)
			segment = id
		}
	}
	if isID || segment == id {
		return id
	}
	return Mix(segment, 0)
}
