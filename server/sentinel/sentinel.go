// Package sentinel answers as a Redis Sentinel. Stock clients move to another node only by
// asking a Sentinel, so every node is one. They all name the same master, under any name.
package sentinel

import (
	"context"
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
	"github.com/latchkey-kv/latchkey/server/local"
)

// Node is what the cluster knows of the master, and of the other nodes.
type Node interface {
	Status() cluster.Status
	Master() fsm.Master
	AwaitMaster(ctx context.Context, timeout time.Duration) (fsm.Master, error)
	IsCutOff() bool
	Reaches(id string) bool
}

// Conn is the connection that asks.
type Conn interface {
	// CatchUp waits for a read index.
	CatchUp() error
	// WaitForCluster calls wait with what is left of the request timeout.
	WaitForCluster(wait func(timeout time.Duration) error) error
	IsLoggedIn() bool
	LocalAddress() string
}

// Session is what one connection's commands need.
type Session struct {
	// Stopping ends when the server begins to stop.
	Stopping context.Context
	Node     Node
	Names    *Names
	// IsAddressGuessed means that the node listens on every address, and was told none to advertise.
	IsAddressGuessed bool
	Conn             Conn
	Reply            local.Reply
}

// Rows returns the commands.
func Rows() []local.Row[Session] {
	return local.Family("sentinel", local.Leaderless, []local.Row[Session]{
		{Spec: command.Spec{Name: "sentinel", Arity: -2, Summary: "Answers as a Redis Sentinel, so that clients find a live node."}},
		{Spec: command.Spec{Name: "sentinel|get-master-addr-by-name", Arity: 3, Syntax: "name",
			Summary: "Gives the master's host and port, or nil if this node knows none that serves."}, Handle: withMaster(sentinelAddress)},
		{Spec: command.Spec{Name: "sentinel|master", Arity: 3, Syntax: "name",
			Summary: "Describes the master."}, Handle: withMaster(sentinelMaster)},
		{Spec: command.Spec{Name: "sentinel|masters", Arity: 2,
			Summary: "Describes the master under each name that it is known by."}, Handle: withMaster(sentinelMasters)},
		{Spec: command.Spec{Name: "sentinel|sentinels", Arity: 3, Syntax: "name",
			Summary: "Describes the other nodes."}, Handle: sentinelOthers},
		{Spec: command.Spec{Name: "sentinel|replicas", Arity: 3, Syntax: "name",
			Summary: "Gives an empty list: every node takes writes."}, Handle: sentinelReplicas},
		{Spec: command.Spec{Name: "sentinel|slaves", Arity: 3, Syntax: "name",
			Summary: "Is SENTINEL REPLICAS by its older name."}, Handle: sentinelReplicas},
		{Spec: command.Spec{Name: "sentinel|myid", Arity: 2,
			Summary: "Gives this node's id as a Sentinel, which outlasts a restart."}, Handle: sentinelID},
		{Spec: command.Spec{Name: "sentinel|ckquorum", Arity: 3, Syntax: "name",
			Summary: "Checks that this node reaches a majority of the voters."}, Handle: sentinelQuorum},
		{Spec: command.Spec{Name: "sentinel|failover", Arity: 3, Syntax: "name",
			Summary: "Is not supported: " + failoverAdvice + "."}, Handle: sentinelFailover},
		{Spec: command.HelpRow("sentinel")},
	})
}

const failoverAdvice = "to move the master's clients, restart its node with SIGTERM; to move Raft's leader, use RAFT.TRANSFER or 'latchkey member transfer'"

// masterReport is what a Sentinel has to say of the master.
type masterReport struct {
	fsm.Master
	// isDown means that this node cannot tell that the master serves.
	isDown bool
	status cluster.Status
}

// withMaster never answers TRYAGAIN. An error ends the search of redis-py and redis-rb,
// while a master that is down sends them on to the next Sentinel.
func withMaster(answer func(c Session, name string, master masterReport)) local.Handler[Session] {
	return func(c Session, args []string) command.Error {
		master, err := c.findMaster()
		if !c.Conn.IsLoggedIn() { // catching up has shown that the login is no longer good
			return command.ErrNoAuth
		}
		report := masterReport{Master: master, isDown: err != nil, status: c.Node.Status()}
		if report.isDown {
			report.Master = c.Node.Master()
		}
		isAlone := len(report.status.Members) == 1
		if report.Address == "" || (isAlone && c.IsAddressGuessed) {
			report.Node, report.Address = report.status.NodeID, c.Conn.LocalAddress()
		}
		var name string
		if len(args) > 2 {
			name = args[2]
			c.Names.remember(name)
		}
		answer(c, name, report)
		return ""
	}
}

func (c Session) findMaster() (master fsm.Master, err error) {
	if c.Node.IsCutOff() {
		return master, cluster.ErrTryAgain
	}
	if err := c.Conn.CatchUp(); err != nil {
		return master, err
	}
	err = c.Conn.WaitForCluster(func(timeout time.Duration) error {
		master, err = c.Node.AwaitMaster(c.Stopping, timeout)
		return err
	})
	return master, err
}

func sentinelAddress(c Session, _ string, master masterReport) {
	if master.isDown {
		c.Reply.NullArray()
		return
	}
	host, port := hostAndPort(master.Address)
	c.Reply.Bulks([]string{host, port})
}

func sentinelMaster(c Session, name string, master masterReport) {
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

func sentinelMasters(c Session, _ string, master masterReport) {
	names := c.Names.all()
	c.Reply.Array(len(names))
	for _, name := range names {
		sentinelMaster(c, name, master)
	}
}

func sentinelOthers(c Session, _ []string) command.Error {
	status := c.Node.Status()
	others := slices.DeleteFunc(status.Members, func(m cluster.Member) bool { return m.ID == status.NodeID || m.ClientAddress == "" })
	c.Reply.Array(len(others))
	for _, member := range others {
		c.describeInstance(member.ID, member.ClientAddress, runID(status, member.ID), "sentinel")
	}
	return ""
}

func (c Session) describeInstance(name, address, id, flags string, more ...string) {
	host, port := hostAndPort(address)
	fields := append([]string{"name", name, "ip", host, "port", port, "runid", id, "flags", flags}, more...)
	c.Reply.Map(len(fields) / 2)
	for _, field := range fields {
		c.Reply.Bulk(field)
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

func sentinelReplicas(c Session, _ []string) command.Error {
	c.Reply.Array(0)
	return ""
}

func sentinelID(c Session, _ []string) command.Error {
	status := c.Node.Status()
	c.Reply.Bulk(runID(status, status.NodeID))
	return ""
}

func sentinelQuorum(c Session, _ []string) command.Error {
	node, usable := c.Node, 0
	status := node.Status()
	for _, member := range status.Members {
		if member.Voter && node.Reaches(member.ID) {
			usable++
		}
	}
	if usable <= status.Voters()/2 {
		return command.Errorf("NOQUORUM %d usable Sentinels. This node reaches no majority of the %d voters", usable, status.Voters())
	}
	c.Reply.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", usable))
	return ""
}

func sentinelFailover(Session, []string) command.Error {
	return "ERR SENTINEL FAILOVER is not supported by Latchkey: " + failoverAdvice
}
