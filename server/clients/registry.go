// Package clients lists a node's connections, and has the CLIENT commands with which they
// name themselves, and look at and close each other.
package clients

import (
	"cmp"
	"hash/crc32"
	"maps"
	"slices"
	"sync"

	"github.com/latchkey-kv/latchkey/cluster"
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

// Node names this node and the other members.
type Node interface{ Status() cluster.Status }

// Registry is the clients of one node. It is safe for concurrent use.
type Registry struct {
	mu     sync.Mutex
	node   Node
	byID   map[int64]*Client
	lastID int64
}

// Open must be called before the first client is added.
func (r *Registry) Open(node Node) {
	base := idBase(node.Status().NodeID)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.node, r.byID, r.lastID = node, map[int64]*Client{}, base
}

// Add gives a client its id, or reports false if there are as many as there may be.
func (r *Registry) Add(c *Client, most int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.byID) >= most {
		return false
	}
	r.lastID++
	c.ID, r.byID[r.lastID] = r.lastID, c
	return true
}

// Remove stops counting a client. It may be called more than once.
func (r *Registry) Remove(c *Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byID, c.ID)
}

// Len counts the clients.
func (r *Registry) Len() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.byID)
}

// All returns the clients, oldest first.
func (r *Registry) All() []*Client {
	r.mu.Lock()
	all := slices.Collect(maps.Values(r.byID))
	r.mu.Unlock()
	slices.SortFunc(all, func(a, b *Client) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// Find returns the client with an id, or nil. It refuses the id of another member's client,
// since to find no such client here would pass for an answer about the whole cluster.
func (r *Registry) Find(id int64) (*Client, command.Error) {
	r.mu.Lock()
	found := r.byID[id]
	r.mu.Unlock()
	if found != nil {
		return found, ""
	}
	status := r.node.Status()
	for _, member := range status.Members {
		if member.ID != status.NodeID && idBase(member.ID)>>idCounterBits == id>>idCounterBits {
			return nil, command.Errorf("ERR the client id %d is of node %q: send the command there, to %s", id, member.ID, member.ClientAddress)
		}
	}
	return nil, ""
}

// Census sums up the clients.
type Census struct {
	// Subscribed and Watching count clients.
	Subscribed, Watching int
	// LargestInput and LargestOutput are the most bytes that one has waiting to be served, and to be sent.
	LargestInput, LargestOutput int
}

// Census looks at every client.
func (r *Registry) Census() (census Census) {
	for _, c := range r.All() {
		p := c.Profile()
		if c.Socket.Mailbox.IsSubscribed() {
			census.Subscribed++
		}
		if p.WatchedKeys > 0 {
			census.Watching++
		}
		census.LargestInput = max(census.LargestInput, p.buffered+p.QueuedBytes)
		census.LargestOutput = max(census.LargestOutput, c.Socket.Unsent())
	}
	return census
}
