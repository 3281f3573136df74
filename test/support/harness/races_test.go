package harness

import (
	"fmt"
	"testing"
)

func raceReport(reader, writer string) string {
	return fmt.Sprintf(`==================
WARNING: DATA RACE
Read at 0x00c0005fd128 by goroutine 106:
  %s()
      replication.go:660 +0xc9
  github.com/hashicorp/raft.updateLastAppended()
      replication.go:250 +0x4a4

Previous write at 0x00c0005fd128 by goroutine 38:
  %s()
      raft.go:624 +0x4c4

Goroutine 106 (running) created at:
  github.com/hashicorp/raft.(*Raft).startStopReplication()
      raft.go:612 +0xc44
==================
`, reader, writer)
}

func TestOnlyRaftsRaceOnAPeersIDIsExcused(t *testing.T) {
	const reader, writer = "github.com/hashicorp/raft.updateLastAppended", "github.com/hashicorp/raft.(*Raft).startStopReplication"
	excused := raceReport(reader, writer)
	for log, want := range map[string]int{
		"n1: started\n": 0,
		excused:         0,
		excused + raceReport("main.other", writer):                        1,
		raceReport(reader, "main.other") + raceReport("main.a", "main.b"): 2,
	} {
		if got := dataRaces(log); len(got) != want {
			t.Errorf("found %d races, want %d, in:\n%s", len(got), want, log)
		}
	}
}
