package cluster

import (
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// KeyRead notes that a client has read a key, so that it is not evicted soon. It does not wait.
func (n *Node) KeyRead(key keyspace.Name, now logical.Time) { n.usage.Read(key, now) }

func (n *Node) broadcastUses(uses peer.Uses) {
	for _, member := range n.configuration() {
		if channel := n.members.Channel(member.ID); channel != nil && channel.HearsUses() {
			channel.Send(uses)
		}
	}
}

func (n *Node) scan(db int, cursor uint64) (keys []string, next uint64) {
	const page = 2048
	n.replica.Inspect(func(m *fsm.Machine, _ logical.Time) {
		view := m.View(db)
		next = view.Scan(cursor, page, func(key string, _ keyspace.Value) { keys = append(keys, key) })
	})
	return keys, next
}

func (n *Node) needEviction() {
	if l := n.leading(); l != nil {
		l.NeedEviction()
	}
}
