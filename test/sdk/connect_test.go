package sdk

import (
	"path/filepath"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// firstCall returns a "connect" that fails, or else a "lock" that follows it, since a
// client may connect lazily. The client soon gives up.
func (s scene) firstCall(options fields) *call {
	s.Helper()
	d := s.start()
	if connected := d.send("connect", options, fields{"timeout": 1000}); connected.outcome().Error != "" {
		return connected
	}
	return d.ask(once).call
}

func TestAClientStartsWithANodeThatAnswers(t *testing.T) {
	play(t, func(s scene) {
		nobody := harness.Address(harness.FreePort(s))
		s.firstCall(fields{"addrs": []string{nobody}}).fails("Unavailable")
		s.connect(nobody, shared.Addr).lock().unlock()
	})
}

func TestTLSWithAPassword(t *testing.T) {
	const password = "s3/cr@t"
	node, authority := startSecureNode(t, password)
	addrs := []string{node.Addr}
	stranger := filepath.Join(harness.New(t, 1).RequireTLS(), "ca.crt")
	play(t, func(s scene) {
		d := s.start()
		d.send("connect", fields{"addrs": addrs, "password": password, "ca": authority, "timeout": forever}).value()
		holder := d.lock(fields{"watch": true})
		holder.do("INCR", s.Name()).gives(1)
		node.Do("LOCK.BREAK", s.Name())
		holder.event("lost")

		s.firstCall(fields{"addrs": addrs, "password": "wrong", "ca": authority}).fails("Unavailable")
		s.firstCall(fields{"addrs": addrs, "password": password, "ca": stranger}).fails("Unavailable")
	})
}

// startSecureNode returns a node that needs TLS and a password, and the path of its authority's certificate.
func startSecureNode(t *testing.T, password string) (node *harness.Node, authority string) {
	cluster := harness.New(t, 1)
	cluster.RequirePassword(password)
	authority = filepath.Join(cluster.RequireTLS(), "ca.crt")
	cluster.Start()
	return cluster.Nodes[0], authority
}
