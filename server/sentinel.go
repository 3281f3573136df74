package server

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm/command"
)

// Stock clients move to another node only by asking a Sentinel, so each node
// answers as one. The master that it names is the leader, under any name.
func init() {
	register("sentinel", []row{
		{Spec: command.Spec{Name: "sentinel", Arity: -2, Summary: "Answers as a Redis Sentinel, so that clients find a live node."}},
		{command.Spec{Name: "sentinel|get-master-addr-by-name", Arity: 3, Syntax: "name",
			Summary: "Gives the leader's host and port."}, withLeader(sentinelAddress), 0},
		{command.Spec{Name: "sentinel|master", Arity: 3, Syntax: "name",
			Summary: "Describes the leader."}, withLeader(sentinelMaster), 0},
		{command.Spec{Name: "sentinel|masters", Arity: 2,
			Summary: "Describes the leader under each name that it is known by."}, withLeader(sentinelMasters), 0},
		{command.Spec{Name: "sentinel|sentinels", Arity: 3, Syntax: "name",
			Summary: "Describes the other nodes."}, withLeader(sentinelOthers), 0},
		{command.Spec{Name: "sentinel|replicas", Arity: 3, Syntax: "name",
			Summary: "Gives an empty list: every node takes writes."}, sentinelReplicas, 0},
		{command.Spec{Name: "sentinel|slaves", Arity: 3, Syntax: "name",
			Summary: "Is SENTINEL REPLICAS by its older name."}, sentinelReplicas, 0},
		helpRow("sentinel"),
	})
	register("server", []row{
		{command.Spec{Name: "role", Arity: 1, Flags: command.Fast,
			Summary: "Answers master on every node, since each takes writes."}, role, 0},
	})
}

// masterNames bounds the names that a node remembers having been asked about.
const masterNames = 32

// sentinel is what a node must remember to announce a change of leader: clients
// heed only the announcements that bear the name that they asked for.
type sentinel struct {
	changed chan struct{}

	mu    sync.Mutex
	names []string
}

// usualNames are known without being asked for, since some clients look their
// name up in SENTINEL MASTERS.
var usualNames = []string{"mymaster", "latchkey"}

func (s *sentinel) init() { s.changed = make(chan struct{}, 1) }

func (s *sentinel) leaderChanged() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

func (s *sentinel) remember(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if isLabel(name) && !slices.Contains(s.names, name) && !slices.Contains(usualNames, name) {
		s.names = append(s.names[max(0, len(s.names)+1-masterNames):], strings.Clone(name))
	}
}

func (s *sentinel) knownNames() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Concat(usualNames, s.names)
}

// announceLeaders publishes +switch-master to this node's subscribers.
func (s *Server) announceLeaders() {
	var last string
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-s.sentinel.changed:
		}
		current := s.node.Status().LeaderAddr
		if current == "" || current == last {
			continue
		}
		oldHost, oldPort := hostAndPort(cmp.Or(last, current))
		host, port := hostAndPort(current)
		for _, name := range s.sentinel.knownNames() {
			s.hub.Publish("+switch-master", fmt.Sprintf("%s %s %s %s %s", name, oldHost, oldPort, host, port))
		}
		last = current
	}
}

func hostAndPort(address string) (host, port string) {
	host, port, _ = net.SplitHostPort(address)
	return host, port
}

// withLeader waits out an election, so that no client is sent to a dead node.
func withLeader(answer func(c *conn, name string, status cluster.Status)) handler {
	return func(c *conn, args []string) command.Error {
		if err := c.confirm(); err != "" {
			return err
		}
		status := c.server.node.Status()
		if status.LeaderAddr == "" {
			return errorOf(cluster.ErrTryAgain)
		}
		var name string
		if len(args) > 2 {
			name = args[2]
			c.server.sentinel.remember(name)
		}
		answer(c, name, status)
		return ""
	}
}

func sentinelAddress(c *conn, _ string, status cluster.Status) {
	host, port := hostAndPort(status.LeaderAddr)
	c.reply.Bulks([]string{host, port})
}

func sentinelMaster(c *conn, name string, status cluster.Status) {
	c.describeInstance(name, status.LeaderAddr, status.LeaderID, "master",
		"role-reported", "master",
		"config-epoch", strconv.FormatUint(status.Term, 10),
		"num-slaves", "0",
		"num-other-sentinels", strconv.Itoa(len(status.Members)-1),
		"quorum", strconv.Itoa(status.Voters()/2+1))
}

func sentinelMasters(c *conn, _ string, status cluster.Status) {
	names := c.server.sentinel.knownNames()
	c.reply.Array(len(names))
	for _, name := range names {
		sentinelMaster(c, name, status)
	}
}

func sentinelOthers(c *conn, _ string, status cluster.Status) {
	others := slices.DeleteFunc(status.Members, func(m cluster.Member) bool { return m.ID == status.NodeID || m.ClientAddress == "" })
	c.reply.Array(len(others))
	for _, member := range others {
		c.describeInstance(member.ID, member.ClientAddress, member.ID, "sentinel")
	}
}

func (c *conn) describeInstance(name, address, id, flags string, more ...string) {
	host, port := hostAndPort(address)
	fields := append([]string{"name", name, "ip", host, "port", port, "runid", id, "flags", flags}, more...)
	c.reply.Map(len(fields) / 2)
	for _, field := range fields {
		c.reply.Bulk(field)
	}
}

func sentinelReplicas(c *conn, _ []string) command.Error {
	c.reply.Array(0)
	return ""
}

func role(c *conn, _ []string) command.Error {
	c.reply.Array(3)
	c.reply.Bulk("master")
	c.reply.Int(int64(c.server.node.Status().AppliedIndex))
	c.reply.Array(0)
	return ""
}
