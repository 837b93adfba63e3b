package wire_test

import (
	"testing"

	"github.com/throttle/throttle/internal/wire"
)

func TestRoutesDifferOnlyByTheirWords(t *testing.T) {
	groups := [][]string{
		{"", "/", "/42", "//v1/7a/"},
		{"/users", "/users/", "/v1/users/42", "users//a0", "/users/9"},
		{"/users/repos", "/users/42/repos", "/users/x7y/repos/"},
		{"/repos/users"}, {"/usersrepos"}, {"/user/srepos"}, {"/Users"}, {"/users."},
	}
	seen := map[uint64]string{}
	for _, paths := range groups {
		want := wire.HashWithoutIDs(1, paths[0])
		if other, ok := seen[want]; ok {
			t.Errorf("%q and %q are one route", other, paths[0])
		}
		seen[want] = paths[0]
		for _, path := range paths[1:] {
			if wire.HashWithoutIDs(1, path) != want {
				t.Errorf("%q and %q are different routes", paths[0], path)
			}
		}
	}
}
