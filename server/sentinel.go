package server

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

// Stock clients move to another node only by asking a Sentinel, so each node
// answers as one. They all name the same master, under any name.
func init() {
	register("sentinel", []row{
		{Spec: command.Spec{Name: "sentinel", Arity: -2, Summary: "Answers as a Redis Sentinel, so that clients find a live node."}},
		{command.Spec{Name: "sentinel|get-master-addr-by-name", Arity: 3, Syntax: "name",
			Summary: "Gives the master's host and port, or nil if this node knows none that serves."}, withMaster(sentinelAddress), 0},
		{command.Spec{Name: "sentinel|master", Arity: 3, Syntax: "name",
			Summary: "Describes the master."}, withMaster(sentinelMaster), 0},
		{command.Spec{Name: "sentinel|masters", Arity: 2,
			Summary: "Describes the master under each name that it is known by."}, withMaster(sentinelMasters), 0},
		{command.Spec{Name: "sentinel|sentinels", Arity: 3, Syntax: "name",
			Summary: "Describes the other nodes."}, sentinelOthers, 0},
		{command.Spec{Name: "sentinel|replicas", Arity: 3, Syntax: "name",
			Summary: "Gives an empty list: every node takes writes."}, sentinelReplicas, 0},
		{command.Spec{Name: "sentinel|slaves", Arity: 3, Syntax: "name",
			Summary: "Is SENTINEL REPLICAS by its older name."}, sentinelReplicas, 0},
		{command.Spec{Name: "sentinel|myid", Arity: 2,
			Summary: "Gives this node's id as a Sentinel, which outlasts a restart."}, sentinelID, 0},
		{command.Spec{Name: "sentinel|ckquorum", Arity: 3, Syntax: "name",
			Summary: "Checks that this node reaches a majority of the voters."}, sentinelQuorum, 0},
		{command.Spec{Name: "sentinel|failover", Arity: 3, Syntax: "name",
			Summary: "Is not supported: " + failoverAdvice + "."}, sentinelFailover, 0},
		helpRow("sentinel"),
	})
	register("server", []row{
		{command.Spec{Name: "role", Arity: 1, Flags: command.Fast,
			Summary: "Answers master on every node that serves, since each takes writes, and slave on one that has lost the others."}, role, 0},
	})
}

const failoverAdvice = "to move the master's clients, restart its node with SIGTERM; to move Raft's leader, use RAFT.TRANSFER or 'latchkey member transfer'"

// masterReport is what a Sentinel has to say of the master.
type masterReport struct {
	fsm.Master
	// isDown means that this node cannot vouch for it.
	isDown bool
	status cluster.Status
}

// withMaster never answers TRYAGAIN. An error ends the search of redis-py and redis-rb,
// while a master that is down sends them on to the next Sentinel.
func withMaster(answer func(c *conn, name string, master masterReport)) handler {
	return func(c *conn, args []string) command.Error {
		master, err := c.findMaster()
		if c.user() == nil { // the replica has caught up with the end of its login
			return command.ErrNoAuth
		}
		report := masterReport{Master: master, isDown: err != nil, status: c.server.node.Status()}
		if report.isDown {
			report.Master = c.server.node.Master()
		}
		isAlone := len(report.status.Members) == 1
		if report.Address == "" || (isAlone && c.server.config.IsAddressGuessed) {
			report.Node, report.Address = report.status.NodeID, c.socket.LocalAddr().String()
		}
		var name string
		if len(args) > 2 {
			name = args[2]
			c.server.askedNames.remember(name)
		}
		answer(c, name, report)
		return ""
	}
}

func (c *conn) findMaster() (master fsm.Master, err error) {
	s := c.server
	if s.node.IsCutOff() {
		return master, cluster.ErrTryAgain
	}
	if err := c.catchUpReplica(); err != nil {
		return master, err
	}
	err = c.waitForCluster(func(timeout time.Duration) error {
		master, err = s.node.AwaitMaster(s.ctx, timeout)
		return err
	})
	return master, err
}

func sentinelAddress(c *conn, _ string, master masterReport) {
	if master.isDown {
		c.reply.NullArray()
		return
	}
	host, port := hostAndPort(master.Address)
	c.reply.Bulks([]string{host, port})
}

func sentinelMaster(c *conn, name string, master masterReport) {
	flags := "master"
	if master.isDown {
		flags = "s_down,master,disconnected"
	}
	c.describeInstance(name, master.Address, runID(master.status, master.Node), flags,
		"role-reported", "master",
		"config-epoch", strconv.FormatUint(uint64(master.Epoch), 10),
		"num-slaves", "0",
		"num-other-sentinels", strconv.Itoa(max(len(master.status.Members)-1, 0)),
		"quorum", strconv.Itoa(master.status.Voters()/2+1))
}

func sentinelMasters(c *conn, _ string, master masterReport) {
	names := c.server.masterNames()
	c.reply.Array(len(names))
	for _, name := range names {
		sentinelMaster(c, name, master)
	}
}

func sentinelOthers(c *conn, _ []string) command.Error {
	status := c.server.node.Status()
	others := slices.DeleteFunc(status.Members, func(m cluster.Member) bool { return m.ID == status.NodeID || m.ClientAddress == "" })
	c.reply.Array(len(others))
	for _, member := range others {
		c.describeInstance(member.ID, member.ClientAddress, runID(status, member.ID), "sentinel")
	}
	return ""
}

func (c *conn) describeInstance(name, address, id, flags string, more ...string) {
	host, port := hostAndPort(address)
	fields := append([]string{"name", name, "ip", host, "port", port, "runid", id, "flags", flags}, more...)
	c.reply.Map(len(fields) / 2)
	for _, field := range fields {
		c.reply.Bulk(field)
	}
}

func hostAndPort(address string) (host, port string) {
	host, port, _ = net.SplitHostPort(address)
	return host, port
}

// runID names a member as Redis would, in 40 hexadecimal digits.
func runID(status cluster.Status, node string) string {
	sum := sha256.Sum256([]byte(status.ClusterID + " " + node))
	return hex.EncodeToString(sum[:20])
}

func sentinelReplicas(c *conn, _ []string) command.Error {
	c.reply.Array(0)
	return ""
}

func sentinelID(c *conn, _ []string) command.Error {
	status := c.server.node.Status()
	c.reply.Bulk(runID(status, status.NodeID))
	return ""
}

func sentinelQuorum(c *conn, _ []string) command.Error {
	node, usable := c.server.node, 0
	status := node.Status()
	for _, member := range status.Members {
		if member.Voter && node.Reaches(member.ID) {
			usable++
		}
	}
	if usable <= status.Voters()/2 {
		return command.Errorf("NOQUORUM %d usable Sentinels. This node reaches no majority of the %d voters", usable, status.Voters())
	}
	c.reply.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", usable))
	return ""
}

func sentinelFailover(*conn, []string) command.Error {
	return "ERR SENTINEL FAILOVER is not supported by Latchkey: " + failoverAdvice
}

// role and replicationSection call a node that cannot serve a replica that has lost its
// master. That is what load balancers and Sentinel clients know to avoid.
func role(c *conn, _ []string) command.Error {
	node := c.server.node
	if node.IsOutOfContact() {
		c.reply.Array(5)
		c.reply.Bulk("slave")
		c.reply.Bulk(unknownMaster)
		c.reply.Int(0)
		c.reply.Bulk("connect")
		c.reply.Int(-1)
		return ""
	}
	c.reply.Array(3)
	c.reply.Bulk("master")
	c.reply.Int(int64(node.Status().AppliedIndex))
	c.reply.Array(0)
	return ""
}

const unknownMaster = "?"

func (s *Server) replicationSection(r *report) {
	if s.node.IsOutOfContact() {
		r.text("role", "slave")
		r.text("master_host", unknownMaster)
		r.number("master_port", 0)
		r.text("master_link_status", "down")
	} else {
		r.text("role", "master")
	}
	r.number("connected_slaves", 0)
	r.number("master_repl_offset", int64(s.node.Status().AppliedIndex))
}

// endFailedCheck is for a client that has asked only for the role. HAProxy takes an answer
// without role:master for an unfinished one, and waits out its timeout unless the
// connection closes. That would double the time in which it finds a node down.
func (c *conn) endFailedCheck() {
	if c.server.node.IsOutOfContact() && !c.needsLeader.Load() && !c.staleReads {
		c.Dismiss()
	}
}
