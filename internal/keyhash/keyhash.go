// Package keyhash turns the values that identify a budget, which may be secrets,
// into 64-bit hashes. Should two ever collide they would share a budget, which
// errs on the safe side.
package keyhash

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
)

// A Func folds one more value into a hash.
type Func func(id uint64, value string) uint64

var seed = maphash.MakeSeed()

// Local is quick, and holds only within one process.
func Local(id uint64, value string) uint64 { return Mix(id, maphash.String(seed, value)) }

// Stable is the same in every process and release, and cannot be reversed.
func Stable(id uint64, value string) uint64 {
	sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(make([]byte, 0, 128), id), value...))
	return binary.BigEndian.Uint64(sum[:])
}

// Mix combines two hashes, in order. It is the same in every release.
func Mix(a, b uint64) uint64 { return (a^a>>29)*0x9e3779b97f4a7c15 + b }
