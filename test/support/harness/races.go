package harness

import "strings"

// dataRaces returns the race detector's reports in a node's log.
func dataRaces(log string) (reports []string) {
	for _, report := range strings.Split(log, "WARNING: DATA RACE")[1:] {
		report, _, _ = strings.Cut(report, "==================")
		if !isRaftsRaceOnPeerID(report) {
			reports = append(reports, report)
		}
	}
	return reports
}

// isRaftsRaceOnPeerID tells one race that lies wholly in hashicorp/raft, and does no harm.
// When a member's address changes, the leader replaces its record of that member, while
// the goroutine that replicates to it may read the id with no lock. The id stays the same.
func isRaftsRaceOnPeerID(report string) bool {
	return accesses(report, "updateLastAppended") && accesses(report, "(*Raft).startStopReplication")
}

// accesses reports whether a function of Raft's makes one of a race's two accesses itself.
func accesses(report, function string) bool {
	for stack := range strings.SplitSeq(strings.TrimSpace(report), "\n\n") {
		heading, frames, _ := strings.Cut(stack, "\n")
		if strings.Contains(heading, " by goroutine ") && strings.HasPrefix(frames, "  github.com/hashicorp/raft."+function+"()") {
			return true
		}
	}
	return false
}
