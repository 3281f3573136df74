package members

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

// Config is what a View needs of its node.
type Config struct {
	Self func() identity.Identity
	// Address is the node's own peer address, and Given has those that it was started with.
	Address string
	Given   map[string]string
	// Latest returns the last configuration in the node's log, which is the one that Raft
	// goes by, committed or not. It is empty until Raft runs.
	Latest func() Configuration
	// Connect starts a link to a member.
	Connect func(id, nonce string) *peer.Link
}

// View is what a node knows of the members.
type View struct {
	Config
	// committed is the last configuration that has been applied.
	committed atomic.Pointer[committed]
	// announced has the address that each node has given in its handshake, by nonce.
	announced sync.Map

	removed     chan struct{}
	noteRemoval sync.Once

	// links has one for each other member. The map is replaced, under mu, and never changed.
	mu    sync.Mutex
	links atomic.Pointer[map[string]*peer.Link]
}

type committed struct {
	Configuration
	index fsm.Index
}

// NewView returns a View with no links.
func NewView(config Config) *View {
	v := &View{Config: config, removed: make(chan struct{})}
	v.committed.Store(&committed{})
	v.links.Store(&map[string]*peer.Link{})
	return v
}

// Commit records a configuration that is committed at an index.
func (v *View) Commit(configuration Configuration, index fsm.Index) {
	v.committed.Store(&committed{configuration, index})
	if v.WasRemoved(v.Self()) {
		v.Dismissed()
	}
}

// WasRemoved reports whether a node is known to be a member no more. It is sure when it
// says so, however far behind this node is.
func (v *View) WasRemoved(node identity.Identity) bool {
	last := v.committed.Load()
	return last.index > 0 && uint64(last.index) >= node.Joined && !last.Has(node)
}

// Dismissed records that this node is a member no more.
func (v *View) Dismissed() { v.noteRemoval.Do(func() { close(v.removed) }) }

// Removed is closed once Dismissed has been called.
func (v *View) Removed() <-chan struct{} { return v.removed }

// Greeted records a node's address, even if it is not in the configuration. That may be
// stale or not loaded yet, and the node will not greet again while its link lasts.
func (v *View) Greeted(by identity.Identity, address string) {
	if address != "" {
		v.announced.Store(by.Nonce, address)
	}
}

// AnnouncedAddress returns where a member has last said that it is.
func (v *View) AnnouncedAddress(m Member) string {
	if m.ID == v.Self().Node {
		return v.Address
	}
	if address, known := v.announced.Load(m.Nonce); known {
		return address.(string)
	}
	return m.Address
}

// Locate prefers the address that this node was started with, then the one that
// the member has announced, and then the log's.
func (v *View) Locate(id string) peer.Location {
	m, _ := v.Latest().Find(id)
	given, isGiven := v.Given[id]
	if isGiven && m.Nonce == v.Self().Nonces[id] {
		return peer.Location{Nonce: m.Nonce, Addresses: []string{given}}
	}
	// --peers may still name the founder whose place this member has taken.
	addresses := slices.DeleteFunc([]string{given, v.AnnouncedAddress(m)}, func(a string) bool { return a == "" })
	return peer.Location{Nonce: m.Nonce, Addresses: slices.Compact(addresses)}
}

// Links returns the links to the other members, by id. The map must not be changed.
func (v *View) Links() map[string]*peer.Link { return *v.links.Load() }

// Channel returns the connection to a member, or nil if there is none.
func (v *View) Channel(id string) *peer.Channel { return v.Links()[id].Channel() }

// Send sends a member a message, which may be lost.
func (v *View) Send(id string, message peer.Message) { v.Channel(id).Send(message) }

// Remote describes the process that this node is connected to under a member's name, or is nil.
func (v *View) Remote(id string) *peer.Remote {
	if channel := v.Channel(id); channel != nil {
		return &channel.Remote
	}
	return nil
}

// Relink opens and closes links to match the latest configuration, and returns that.
func (v *View) Relink() Configuration {
	v.mu.Lock()
	defer v.mu.Unlock()
	latest, old, links := v.Latest(), v.Links(), map[string]*peer.Link{}
	for _, m := range latest {
		switch link := old[m.ID]; {
		case m.ID == v.Self().Node || m.Nonce == "":
		case link != nil && link.Nonce == m.Nonce:
			links[m.ID] = link
		default:
			links[m.ID] = v.Connect(m.ID, m.Nonce)
		}
	}
	v.links.Store(&links)
	for id, link := range old {
		if links[id] != link {
			link.Close()
		}
	}
	return latest
}
