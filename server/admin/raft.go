// Package admin has the commands with which operators manage a node and its cluster: the
// RAFT family, backups and the slow log. It also refuses Redis's commands for the same jobs.
package admin

import (
	"errors"
	"io"
	"slices"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/cli/names"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/local"
	"github.com/latchkey-kv/latchkey/server/stats"
)

// Node is the cluster, as an operator sees it.
type Node interface {
	Status() cluster.Status
	Reserve(id, peerAddress string) error
	Promote(id string) error
	Remove(id string) error
	Transfer(id string) error
	Snapshot() error
	Digest() (fsm.Index, string)
	DigestAt(name string) (fsm.Index, string, error)
	Backup(backup.Scope) io.ReadCloser
	Figures() fsm.Figures
}

// Session is one connection's use of these commands.
type Session struct {
	node    Node
	slowLog *stats.SlowLog
	reply   local.Reply
	catchUp func() error
	backup  *openBackup // nil unless one is being read
}

// NewSession returns the Session of a new connection. catchUp must wait for a read index.
func NewSession(node Node, slowLog *stats.SlowLog, reply local.Reply, catchUp func() error) *Session {
	return &Session{node: node, slowLog: slowLog, reply: reply, catchUp: catchUp}
}

type row = local.Row[*Session]

// Rows returns the commands.
func Rows() []local.Row[*Session] {
	return slices.Concat(raftRows(), waitRows(), backupRows(), slowLogRows(), refusalRows())
}

func raftRows() []row {
	return local.Family("raft", 0, []row{
		{Spec: command.Spec{Name: "raft.members", Arity: 1,
			Summary: "Lists the nodes, as this one knows them."}, Handle: raftMembers, Traits: local.Leaderless},
		{Spec: command.Spec{Name: "raft.add", Arity: 3, Flags: local.Admin, Syntax: "id address",
			Summary: "Reserves a place for a new node, at a peer address."}, Handle: raftAdd, Traits: local.Operation},
		{Spec: command.Spec{Name: "raft.promote", Arity: 2, Flags: local.Admin, Syntax: "id",
			Summary: "Gives a vote to a member that has caught up."}, Handle: changeMember(Node.Promote), Traits: local.Operation},
		{Spec: command.Spec{Name: "raft.remove", Arity: 2, Flags: local.Admin, Syntax: "id",
			Summary: "Removes a member, unless that would lose the majority."}, Handle: changeMember(Node.Remove), Traits: local.Operation},
		{Spec: command.Spec{Name: "raft.digest", Arity: -1, Flags: local.Admin, Syntax: "[name]",
			Summary: "Gives this node's applied index, and a hash of its whole state there. With a name, those at that RAFT.MARK."}, Handle: raftDigest, Traits: local.Leaderless},
		{Spec: command.Spec{Name: "raft.snapshot", Arity: 1, Flags: local.Admin,
			Summary: "Takes a snapshot on this node, and compacts its log."}, Handle: raftSnapshot},
		{Spec: command.Spec{Name: "raft.transfer", Arity: -1, Flags: local.Admin, Syntax: "[id]",
			Summary: "Has the leader hand over to another node."}, Handle: raftTransfer, Traits: local.Operation},
	})
}

func waitRows() []row {
	return local.Family("generic", 0, []row{
		{Spec: command.Spec{Name: "wait", Arity: 3, Syntax: "numreplicas timeout", Tips: command.ToAllShards | command.LeastOfReplies,
			Summary: "Answers at once with how many other nodes are sure to have every write so far."}, Handle: waitReplicas},
		{Spec: command.Spec{Name: "waitaof", Arity: 4, Syntax: "numlocal numreplicas timeout", Tips: command.ToAllShards | command.LeastOfReplies,
			Summary: "Answers at once with how many nodes are sure to have synced every write so far."}, Handle: waitSynced},
	})
}

func raftMembers(c *Session, _ []string) command.Error {
	status := c.node.Status()
	c.reply.Array(len(status.Members))
	for _, member := range status.Members {
		c.reply.Map(7)
		c.reply.Field("id").Bulk(member.ID)
		c.reply.Field("address").Bulk(member.ClientAddress)
		c.reply.Field("peer").Bulk(member.PeerAddress)
		c.reply.Bulk("voter")
		c.reply.Bool01(member.Voter)
		c.reply.Bulk("leader")
		c.reply.Bool01(member.ID == status.LeaderID)
		c.reply.Field("version").Bulk(member.Release.Version)
		c.reply.Field("level").Int(int64(member.Release.Level))
	}
	return ""
}

func raftAdd(c *Session, args []string) command.Error {
	if err := errors.Join(names.CheckNode(args[1]), names.CheckAddress(args[2])); err != nil {
		return local.ErrorOf(err)
	}
	return c.reply.DoneUnless(c.node.Reserve(args[1], args[2]))
}

func changeMember(change func(Node, string) error) local.Handler[*Session] {
	return func(c *Session, args []string) command.Error {
		if err := names.CheckNode(args[1]); err != nil {
			return local.ErrorOf(err)
		}
		return c.reply.DoneUnless(change(c.node, args[1]))
	}
}

func raftDigest(c *Session, args []string) command.Error {
	if len(args) == 1 {
		return c.digest(c.node.Digest())
	} else if len(args) > 2 {
		return command.WrongArity("raft.digest")
	}
	if err := c.catchUp(); err != nil { // after which this node has applied the mark
		return local.ErrorOf(err)
	}
	index, digest, err := c.node.DigestAt(args[1])
	if err != nil {
		return local.ErrorOf(err)
	}
	return c.digest(index, digest)
}

func (c *Session) digest(index fsm.Index, digest string) command.Error {
	c.reply.Array(2)
	c.reply.Int(int64(index))
	c.reply.Bulk(digest)
	return ""
}

func raftSnapshot(c *Session, _ []string) command.Error {
	return c.reply.DoneUnless(c.node.Snapshot())
}

func raftTransfer(c *Session, args []string) command.Error {
	var id string
	if len(args) > 2 {
		return command.WrongArity("raft.transfer")
	} else if len(args) == 2 {
		id = args[1]
	}
	return c.reply.DoneUnless(c.node.Transfer(id))
}

// otherCopies counts the other nodes that are sure to have a write. A write is answered
// only once a majority has synced it, this node among them.
func (c *Session) otherCopies() int { return c.node.Status().Voters() / 2 }

func waitReplicas(c *Session, args []string) command.Error {
	if err := checkWait(args[1:]); err != "" {
		return err
	}
	c.reply.Count(c.otherCopies())
	return ""
}

func waitSynced(c *Session, args []string) command.Error {
	if err := checkWait(args[1:]); err != "" {
		return err
	}
	c.reply.Array(2)
	c.reply.Count(1)
	c.reply.Count(c.otherCopies())
	return ""
}

// checkWait checks some counts and, last, a timeout.
func checkWait(args []string) command.Error {
	for i, arg := range args {
		switch n, ok := resp.ParseInt(arg); {
		case i < len(args)-1 && !ok:
			return command.ErrNotInteger
		case !ok:
			return "ERR timeout is not an integer or out of range"
		case i == len(args)-1 && n < 0:
			return "ERR timeout is negative"
		}
	}
	return ""
}
