package fsm

import (
	"bytes"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/level"
)

func TestAMasterStopsByItsOwnReportOrByARestart(t *testing.T) {
	m, index := New(NoObserver{}), Index(0)
	apply := func(body Body, want Stage) {
		t.Helper()
		entry, err := DecodeEntry(Propose(body).Stamped(Stamp{Term: 1, Time: 1}))
		if err != nil {
			t.Fatal(err)
		}
		index++
		m.Apply(index, 1, entry, nil)
		var encoded bytes.Buffer
		_ = m.Snapshot().Encode(&encoded)
		restored, err := Restore(&encoded, NoObserver{})
		if err != nil || restored.Master() != m.Master() || m.Master().Stage != want {
			t.Fatalf("after %+v the master is %+v, want stage %d; its snapshot gives %v", body, m.Master(), want, err)
		}
	}
	hello := Hello{Node: "n1", Nonce: 1, Release: Release{Level: level.Latest}}
	appointment := Appointment{Node: "n1", Incarnation: 2, Address: "db1:6379", CutOffMillis: 2500}
	apply(Clock{}, Serving)
	apply(hello, Serving)
	apply(Upgrade{Level: level.Latest}, Serving)
	apply(appointment, Serving)
	first := m.Master().Epoch
	apply(hello, Serving) // a repeat
	apply(Hello{Node: "n2", Nonce: 2, Release: hello.Release}, Serving)
	apply(Retirement{Epoch: first, Stage: Draining}, Draining)
	apply(Retirement{Epoch: first, Stage: Stopped}, Stopped)
	apply(Retirement{Epoch: first, Stage: Draining}, Stopped)

	apply(appointment, Serving)
	apply(Retirement{Epoch: first, Stage: Stopped}, Serving)
	hello.Nonce++
	apply(hello, Stopped)
}
