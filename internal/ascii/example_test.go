package ascii_test

import (
	"fmt"

	"github.com/throttle/throttle/internal/ascii"
)

func ExampleNameOf() {
	var room [ascii.MaxName]byte
	name := ascii.NameOf(&room, "X-Goog-Api_Key")
	fmt.Println(string(name), name.Is("apikey"), name.EndsIn("token", "apikey"), name.Has("goog"))
	// Output: xgoogapikey false true true
}
