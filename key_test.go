package throttle_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/throttle/throttle"
)

func TestKeysFromText(t *testing.T) {
	req, _ := http.NewRequest(http.MethodPost, "https://a.example/v1/send/?to={'id':'7'}&chat=a+b", nil)
	req.Header.Set("Authorization", "Bot secret")
	call := &throttle.Call{Request: req}
	for text, want := range map[string]string{
		"bearer": "secret", " Method ": "POST", "path": "/v1/send", "param:chat": "a b", "param:to.id": "7", "header:X-None|const:-": "-",
	} {
		var key throttle.Key
		if err := key.UnmarshalText([]byte(text)); err != nil || call.Value(key) != want || key.String() != strings.Replace(text, " Method ", "method", 1) {
			t.Errorf("%q reads as %q, whose value is %q, want %q; %v", text, key, call.Value(key), want, err)
		}
	}
	for _, text := range []string{"path:", "const:", "param", "bearer:x", "method:GET", "whole path"} {
		if err := new(throttle.Key).UnmarshalText([]byte(text)); err == nil {
			t.Errorf("%q is accepted", text)
		}
	}
}
