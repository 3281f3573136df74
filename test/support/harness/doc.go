// Package harness runs clusters of real latchkey-node processes for black-box
// tests and benchmarks:
//
//	cluster := harness.Start(t, 3)
//	conn := cluster.Followers()[0].Dial(t)
//	conn.Do("SET", "k", "v")
//	cluster.Leader().Kill()
//	conn.Do("GET", "k")
//	cluster.Converge()
//
// It knows a node only as a user does: by its flags, its port, its log and its
// exit status. A node that dies unasked, or reports a data race, fails the test.
// A failed test shows the end of each node's log.
package harness

import (
	"time"
)

// Patience bounds every wait. Only a hang should reach it, however loaded the
// machine is.
const Patience = 60 * time.Second

// T is the part of testing.TB that a cluster needs, so that a program can run
// one too.
type T interface {
	Helper()
	Cleanup(func())
	TempDir() string
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// Eventually calls check until it returns nil. After Patience it ends the test
// with the last error.
func Eventually(t T, what string, check func() error) {
	t.Helper()
	start := time.Now()
	for pause := time.Millisecond; ; pause = min(2*pause, 25*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Since(start) > Patience {
			t.Fatalf("gave up waiting for %s: %v", what, err)
		}
		time.Sleep(pause)
	}
}
