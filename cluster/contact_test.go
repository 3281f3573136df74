package cluster

import (
	"testing"
	"time"
)

func TestAnOrdinaryElectionPutsNoNodeOutOfContact(t *testing.T) {
	const sinceLastPong = 500 * time.Millisecond
	for _, timeout := range []time.Duration{300 * time.Millisecond, time.Second, 5 * time.Second} {
		n := &Node{config: Config{ElectionTimeout: timeout, RequestTimeout: DefaultRequestTimeout}}
		n.contact.checkedAt = started
		for lost := pulse; lost <= sinceLastPong+2*timeout; lost += pulse {
			if n.checkContact(started.Add(lost)); n.IsOutOfContact() {
				t.Errorf("with an election timeout of %v, it is out of contact after %v", timeout, lost)
				break
			}
		}
	}
}
