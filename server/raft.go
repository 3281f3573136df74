package server

import (
	"errors"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/internal/cli/names"
	"github.com/latchkey-kv/latchkey/resp"
)

func init() {
	const admin = command.Admin | command.Dangerous
	register("raft", []row{
		{command.Spec{Name: "raft.members", Arity: 1,
			Summary: "Lists the nodes, as this one knows them."}, raftMembers, 0},
		{command.Spec{Name: "raft.add", Arity: 3, Flags: admin, Syntax: "id address",
			Summary: "Reserves a seat for a new node, at a peer address."}, raftAdd, 0},
		{command.Spec{Name: "raft.promote", Arity: 2, Flags: admin, Syntax: "id",
			Summary: "Gives a vote to a member that has caught up."}, changeMember((*cluster.Node).Promote), 0},
		{command.Spec{Name: "raft.remove", Arity: 2, Flags: admin, Syntax: "id",
			Summary: "Removes a member, unless that would lose the majority."}, changeMember((*cluster.Node).Remove), 0},
		{command.Spec{Name: "raft.digest", Arity: -1, Flags: admin, Syntax: "[name]",
			Summary: "Gives this node's applied index, and a hash of its whole state there. With a name, those at that RAFT.MARK."}, raftDigest, 0},
		{command.Spec{Name: "raft.snapshot", Arity: 1, Flags: admin,
			Summary: "Takes a snapshot on this node, and compacts its log."}, raftSnapshot, 0},
		{command.Spec{Name: "raft.transfer", Arity: -1, Flags: admin, Syntax: "[id]",
			Summary: "Has the leader hand over to another node."}, raftTransfer, 0},
	})
	register("generic", []row{
		{command.Spec{Name: "wait", Arity: 3, Syntax: "numreplicas timeout",
			Summary: "Answers at once with how many other nodes are sure to have every write so far."}, waitReplicas, 0},
		{command.Spec{Name: "waitaof", Arity: 4, Syntax: "numlocal numreplicas timeout",
			Summary: "Answers at once with how many nodes are sure to have synced every write so far."}, waitSynced, 0},
	})
}

func raftMembers(c *conn, _ []string) command.Error {
	status := c.server.node.Status()
	c.reply.Array(len(status.Members))
	for _, member := range status.Members {
		c.reply.Map(7)
		c.textField("id", member.ID)
		c.textField("address", member.ClientAddress)
		c.textField("peer", member.PeerAddress)
		c.reply.Bulk("voter")
		c.reply.Bool01(member.Voter)
		c.reply.Bulk("leader")
		c.reply.Bool01(member.ID == status.LeaderID)
		c.textField("version", member.Release.Version)
		c.numberField("level", int64(member.Release.Level))
	}
	return ""
}

func raftAdd(c *conn, args []string) command.Error {
	if err := errors.Join(names.CheckNode(args[1]), names.CheckAddress(args[2])); err != nil {
		return errorOf(err)
	}
	return c.okUnless(c.server.node.Reserve(args[1], args[2]))
}

func changeMember(change func(*cluster.Node, string) error) handler {
	return func(c *conn, args []string) command.Error {
		if err := names.CheckNode(args[1]); err != nil {
			return errorOf(err)
		}
		return c.okUnless(change(c.server.node, args[1]))
	}
}

func (c *conn) okUnless(err error) command.Error {
	if err != nil {
		return errorOf(err)
	}
	return c.ok()
}

func raftDigest(c *conn, args []string) command.Error {
	if len(args) == 1 {
		return c.digest(c.server.node.Digest())
	} else if len(args) > 2 {
		return command.WrongArity("raft.digest")
	}
	if err := c.confirm(); err != "" { // after which this node has applied the mark
		return err
	}
	index, digest, err := c.server.node.DigestAt(args[1])
	if err != nil {
		return errorOf(err)
	}
	return c.digest(index, digest)
}

func (c *conn) digest(index fsm.Index, digest string) command.Error {
	c.reply.Array(2)
	c.reply.Int(int64(index))
	c.reply.Bulk(digest)
	return ""
}

func raftSnapshot(c *conn, _ []string) command.Error {
	return c.okUnless(c.server.node.Snapshot())
}

func raftTransfer(c *conn, args []string) command.Error {
	var id string
	if len(args) > 2 {
		return command.WrongArity("raft.transfer")
	} else if len(args) == 2 {
		id = args[1]
	}
	return c.okUnless(c.server.node.Transfer(id))
}

// A write is answered only once a majority has synced it, this node among them.
func (s *Server) otherCopies() int { return s.node.Status().Voters() / 2 }

func waitReplicas(c *conn, args []string) command.Error {
	if err := checkWait(args[1:]); err != "" {
		return err
	}
	c.reply.Count(c.server.otherCopies())
	return ""
}

func waitSynced(c *conn, args []string) command.Error {
	if err := checkWait(args[1:]); err != "" {
		return err
	}
	c.reply.Array(2)
	c.reply.Count(1)
	c.reply.Count(c.server.otherCopies())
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
