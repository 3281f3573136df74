package cluster

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/cluster/identity"
	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
)

// seat is a member as Raft's configuration has it. To Raft an address is only a
// label, and here it reads NONCE@HOST:PORT, so the log itself says which data
// directory a name stands for. A seat with no nonce is reserved for a node to come.
type seat struct {
	id, nonce, address string
	voter              bool
}

func (s seat) label() raft.ServerAddress { return raft.ServerAddress(s.nonce + "@" + s.address) }

type roster []seat

func rosterOf(configuration raft.Configuration) roster {
	r := make(roster, len(configuration.Servers))
	for i, server := range configuration.Servers {
		nonce, address, _ := strings.Cut(string(server.Address), "@")
		r[i] = seat{id: string(server.ID), nonce: nonce, address: address, voter: server.Suffrage == raft.Voter}
	}
	return r
}

func (r roster) configuration() (configuration raft.Configuration) {
	for _, s := range r {
		configuration.Servers = append(configuration.Servers, raft.Server{ID: raft.ServerID(s.id), Address: s.label()})
	}
	return configuration
}

func (r roster) find(id string) (seat, bool) {
	if i := slices.IndexFunc(r, func(s seat) bool { return s.id == id }); i >= 0 {
		return r[i], true
	}
	return seat{}, false
}

func (r roster) lacksVote(id string) bool {
	s, found := r.find(id)
	return found && !s.voter
}

func (r roster) has(node identity.Identity) bool {
	s, found := r.find(node.Node)
	return found && s.nonce == node.Nonce
}

// roster returns the latest in this node's log, which is the one that Raft goes
// by, committed or not. It is empty until Raft runs.
func (n *Node) roster() roster {
	if c := n.core.Load(); c != nil {
		return rosterOf(c.GetConfiguration().Configuration())
	}
	return nil
}

// directory is what a node knows of the members beyond its latest roster.
type directory struct {
	// committed is the last roster applied.
	committed atomic.Pointer[committedRoster]
	// heard has the address that each member has announced, by nonce.
	heard sync.Map

	removed     chan struct{}
	noteRemoval func()

	// links has one for each other member. It is replaced, under mu, not changed.
	mu    sync.Mutex
	links atomic.Pointer[map[string]*peer.Link]
}

type committedRoster struct {
	roster
	index fsm.Index
}

func (d *directory) init() {
	d.committed.Store(&committedRoster{})
	d.links.Store(&map[string]*peer.Link{})
	d.removed = make(chan struct{})
	d.noteRemoval = sync.OnceFunc(func() { close(d.removed) })
}

// Removed is closed once the node knows that it is a member no more.
func (n *Node) Removed() <-chan struct{} { return n.directory.removed }

func (n *Node) rosterCommitted(configuration raft.Configuration, index fsm.Index) {
	n.directory.committed.Store(&committedRoster{rosterOf(configuration), index})
	if n.wasRemoved(*n.identity.Load()) {
		n.directory.noteRemoval()
	}
}

// wasRemoved is sure when it says so, however far behind this node is.
func (n *Node) wasRemoved(node identity.Identity) bool {
	committed := n.directory.committed.Load()
	return committed.index > 0 && uint64(committed.index) >= node.Joined && !committed.has(node)
}

// locate prefers the address that this node was started with, then the one that
// the member has announced, and then the log's.
func (n *Node) locate(id string) peer.Location {
	s, _ := n.roster().find(id)
	given, isGiven := n.config.Peers[id]
	if isGiven && s.nonce == n.identity.Load().Roster[id] {
		return peer.Location{Nonce: s.nonce, Addresses: []string{given}}
	}
	// --peers may still name the founder whose place this member has taken.
	addresses := slices.DeleteFunc([]string{given, n.announcedAddress(s)}, func(a string) bool { return a == "" })
	return peer.Location{Nonce: s.nonce, Addresses: slices.Compact(addresses)}
}

// announcedAddress returns where a member has last said that it is.
func (n *Node) announcedAddress(s seat) string {
	if s.id == n.config.ID {
		return n.config.PeerAddress
	}
	if address, heard := n.directory.heard.Load(s.nonce); heard {
		return address.(string)
	}
	return s.address
}

// link returns nil for a node that is not a member.
func (n *Node) link(id string) *peer.Link { return (*n.directory.links.Load())[id] }

// relink opens and closes links to match the roster, and returns that.
func (n *Node) relink() roster {
	d := &n.directory
	d.mu.Lock()
	defer d.mu.Unlock()
	members, old, links := n.roster(), *d.links.Load(), map[string]*peer.Link{}
	for _, s := range members {
		switch link := old[s.id]; {
		case s.id == n.config.ID || s.nonce == "":
		case link != nil && link.Nonce == s.nonce:
			links[s.id] = link
		default:
			links[s.id] = n.mesh.Link(s.id, s.nonce, n.routeChanged)
		}
	}
	d.links.Store(&links)
	for id, link := range old {
		if links[id] != link {
			link.Close()
		}
	}
	return members
}

// Greeted keeps the address of a node that the roster lacks too: the roster may be
// stale or not loaded yet, and the node will not greet again while its link lasts.
func (n inbound) Greeted(by identity.Identity, address string) {
	if address != "" {
		n.directory.heard.Store(by.Nonce, address)
	}
}

func (n inbound) WasRemoved(node identity.Identity) bool { return n.wasRemoved(node) }

func (n inbound) Dismissed() { n.directory.noteRemoval() }
