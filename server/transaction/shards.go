package transaction

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command/connection"
)

// errorAt returns the text of the last reply, which begins at start, if it is an error with one of some codes.
func (s *State) errorAt(start int, codes ...string) (text string, hasCode bool) {
	reply := s.reply.Bytes()[start:]
	if len(reply) == 0 || reply[0] != '-' {
		return "", false
	}
	text = strings.TrimSuffix(string(reply[1:]), "\r\n")
	code, _, _ := strings.Cut(text, " ")
	return text, slices.Contains(codes, code)
}

// abortIfTurnedAway is for a transaction that has a watch or a guard. After one of these errors
// a cluster client would send it again by itself, from MULTI on, and it would run with neither.
func (s *State) abortIfTurnedAway(start int) {
	if text, invitesRetry := s.errorAt(start, "MOVED", "TRYAGAIN", "CLUSTERDOWN"); invitesRetry {
		s.reply.Truncate(start)
		s.reply.Error(connection.AbortedBecause + text)
	}
}

// watchOnShard reports whether a WATCH counts. One that is for another shard does not: its client
// goes on there, and the next transaction on this connection has nothing to do with it.
func (s *State) watchOnShard(keys []string) (counts bool) {
	s.pipeline.EditInternal(connection.WatchArgs(keys...), s.watchTicket, func(start int, _ []int) {
		_, isRedirected := s.errorAt(start, "MOVED")
		counts = !isRedirected
	})
	return counts
}
