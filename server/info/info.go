// Package info reports on one node, in INFO, ROLE and LATENCY. The first two need no leader.
package info

import (
	"slices"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/cluster/storage"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/sys/vfs"
	"github.com/latchkey-kv/latchkey/server/blocking"
	"github.com/latchkey-kv/latchkey/server/clients"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/push"
	"github.com/latchkey-kv/latchkey/server/settings"
	"github.com/latchkey-kv/latchkey/server/stats"
)

// Node is what the cluster can tell of this node.
type Node interface {
	Status() cluster.Status
	Figures() fsm.Figures
	Now() logical.Time
	IsOutOfContact() bool
	SnapshotFailures() int64
	SnapshotStats() storage.SnapshotStats
	DiskSpace() (vfs.Space, error)
	LastEntry() (last storage.Position, known bool)
}

// Server is what only the server as a whole knows.
type Server interface {
	Clients() (connected, blocked int)
	MaxClients() int
	DroppedLogLines() int64
}

// Sources is all that is reported on.
type Sources struct {
	Version, RunID, Port string
	Node                 Node
	Server               Server
	Settings             *settings.Live
	Stats                *stats.Stats
	Waits                *blocking.Waits
	Hub                  *push.Hub
	Tracker              *push.Tracker
	Clients              *clients.Registry

	samples samples
}

// Session is what one connection's commands need.
type Session struct {
	*Sources
	Reply local.Reply
	// Conn.DismissProbe closes the connection after its reply, unless it has been used for data.
	Conn interface{ DismissProbe() }
}

// Rows returns the commands.
func Rows() []local.Row[Session] {
	return local.Family("server", 0, append(latencyRows(), []local.Row[Session]{
		{Spec: command.Spec{Name: "info", Arity: -1, Flags: command.Dangerous, Syntax: "[section [section ...]]",
			Tips:    command.RandomReply | command.ToAllShards | command.SpecialReplies,
			Summary: "Reports on this node. It needs no leader."}, Handle: info, Traits: local.Leaderless},
		{Spec: command.Spec{Name: "role", Arity: 1, Flags: command.Fast,
			Summary: "Answers master on every node that serves, since each takes writes, and slave on one that has lost the others."}, Handle: role, Traits: local.Leaderless},
		{Spec: command.Spec{Name: "config|resetstat", Arity: 2, Flags: local.Admin, Tips: command.ToAllNodes | command.AllSucceed,
			Summary: "Sets this node's counts in INFO to zero."}, Handle: resetStats},
	}...))
}

type section struct {
	title string
	write func(*Sources, *report)
	// optional is left out unless it is named, or "all" is.
	optional bool
}

var sections = []section{
	{title: "Server", write: (*Sources).serverSection},
	{title: "Clients", write: (*Sources).clientsSection},
	{title: "Memory", write: (*Sources).memorySection},
	{title: "Persistence", write: (*Sources).persistenceSection},
	{title: "Stats", write: (*Sources).statsSection},
	{title: "Replication", write: (*Sources).replicationSection},
	{title: "CPU", write: (*Sources).cpuSection},
	{title: "Commandstats", write: (*Sources).commandsSection, optional: true},
	{title: "Errorstats", write: (*Sources).errorsSection},
	{title: "Latencystats", write: (*Sources).latencySection, optional: true},
	{title: "Cluster", write: (*Sources).clusterSection},
	{title: "Raft", write: (*Sources).raftSection},
	{title: "Locks", write: (*Sources).locksSection},
	{title: "Keyspace", write: (*Sources).keyspaceSection},
}

func info(c Session, args []string) command.Error {
	var r report
	for _, s := range sections {
		wanted := func(arg string) bool {
			return local.Is(arg, s.title) || local.Is(arg, "all") || local.Is(arg, "everything") || (local.Is(arg, "default") && !s.optional)
		}
		if (len(args) == 1 && !s.optional) || slices.ContainsFunc(args[1:], wanted) {
			r.heading(s.title)
			s.write(c.Sources, &r)
		}
	}
	c.Reply.Verbatim("txt", r.String())
	// HAProxy takes an answer without role:master for an unfinished one, and waits out its timeout
	// unless the connection closes. That would double the time in which it finds a node down.
	if len(args) == 2 && local.Is(args[1], "replication") && c.Node.IsOutOfContact() {
		c.Conn.DismissProbe()
	}
	return ""
}

// role and replicationSection describe a node that cannot serve as a replica that has lost
// its master. That is what load balancers and Sentinel clients know to avoid.
func role(c Session, _ []string) command.Error {
	if c.Node.IsOutOfContact() {
		c.Reply.Array(5)
		c.Reply.Bulk("slave")
		c.Reply.Bulk(unknownMaster)
		c.Reply.Int(0)
		c.Reply.Bulk("connect")
		c.Reply.Int(-1)
		return ""
	}
	c.Reply.Array(3)
	c.Reply.Bulk("master")
	c.Reply.Int(int64(c.Node.Status().AppliedIndex))
	c.Reply.Array(0)
	return ""
}

const unknownMaster = "?"

func (s *Sources) replicationSection(r *report) {
	if s.Node.IsOutOfContact() {
		r.text("role", "slave")
		r.text("master_host", unknownMaster)
		r.number("master_port", 0)
		r.text("master_link_status", "down")
	} else {
		r.text("role", "master")
	}
	r.number("connected_slaves", 0)
	r.number("master_repl_offset", int64(s.Node.Status().AppliedIndex))
}

func resetStats(c Session, _ []string) command.Error {
	c.Stats.Reset()
	c.samples.restart(c.counts())
	return c.Reply.Done()
}
