package client_test

import (
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// addrs are the nodes that the examples run on. The client's tests, which kill
// and cut off nodes, are in test/locks.
var addrs []string

func TestMain(m *testing.M) {
	harness.Main(m, func(t harness.T) { addrs = harness.Start(t, 1).Addrs() })
}
