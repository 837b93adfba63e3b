// Package varint writes and reads the lists of numbers that a store's records
// are made of.
package varint

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed says that data is not the list of numbers that was expected.
var ErrMalformed = errors.New("its numbers are malformed")

// Append adds numbers to data.
func Append(data []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return data
}

// Reader reads what [Append] wrote. After a failure it returns zeros, so that
// the caller needs to check only once, with Close.
type Reader struct {
	data   []byte
	failed bool
}

// NewReader returns a Reader at the start of data.
func NewReader(data []byte) *Reader { return &Reader{data: data} }

// Next returns the next number.
func (r *Reader) Next() int64 {
	n, size := binary.Varint(r.data)
	if size <= 0 {
		r.data, r.failed = nil, true
		return 0
	}
	r.data = r.data[size:]
	return n
}

// Count returns the next number as the length of a list, which the rest of the
// data must be long enough to hold.
func (r *Reader) Count() int {
	n := r.Next()
	if n < 0 || n > int64(len(r.data)) {
		r.data, r.failed = nil, true
		return 0
	}
	return int(n)
}

// Rest returns all that has not been read.
func (r *Reader) Rest() []byte {
	rest := r.data
	r.data = nil
	return rest
}

// Close returns [ErrMalformed] if a read failed or data is left over.
func (r *Reader) Close() error {
	if r.failed || len(r.data) > 0 {
		return ErrMalformed
	}
	return nil
}
