package provider_test

import (
	"strings"
	"testing"

	"github.com/throttle/throttle"
	"github.com/throttle/throttle/provider"
)

func TestEveryProfileIsValidBesideTheOthers(t *testing.T) {
	var all []throttle.Destination
	for _, name := range provider.Names() {
		destinations, err := provider.ByName(" " + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "\r\n")
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, destinations...)
	}
	if _, err := throttle.New(throttle.Config{Destinations: all}); err != nil {
		t.Fatal(err)
	}
}

func TestUnknownNameListsTheKnown(t *testing.T) {
	_, err := provider.ByName("gitlab")
	if err == nil || !strings.Contains(err.Error(), `"gitlab"`) || !strings.Contains(err.Error(), "github, ") {
		t.Errorf("got %v", err)
	}
}
