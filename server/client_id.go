package server

import (
	"hash/crc32"

	"github.com/latchkey-kv/latchkey/fsm/command"
)

// A program may take an id from one connection and use it on another, which a balancer
// has sent to another node. There it must not mean some other client. So the low bits of
// an id count a node's connections, and the high bits are a hash of the node's name.
// Together they fit the 53 bits of a number in JavaScript or Lua.
const idCounterBits, idNodeBits = 32, 21

// idBase returns the number after which a node's client ids begin.
func idBase(node string) int64 {
	tag := 1 + int64(crc32.ChecksumIEEE([]byte(node)))%(1<<idNodeBits-1)
	return tag << idCounterBits
}

// checkIsOwn refuses the id of another member's client. To find no such client here
// would pass for an answer about the whole cluster.
func (s *Server) checkIsOwn(id int64) command.Error {
	if s.conn(id) != nil {
		return ""
	}
	status := s.node.Status()
	for _, member := range status.Members {
		if member.ID != status.NodeID && idBase(member.ID)>>idCounterBits == id>>idCounterBits {
			return command.Errorf("ERR the client id %d is of node %q: send the command there, to %s", id, member.ID, member.ClientAddress)
		}
	}
	return ""
}
