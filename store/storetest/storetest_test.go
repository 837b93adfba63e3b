package storetest

import "testing"

func TestOneTransportWithNoStorePasses(t *testing.T) { suite{}.run(t) }
