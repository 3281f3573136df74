package fault

import (
	"slices"
	"strings"
	"time"
)

// mostRedirects is how often a client follows MOVED with one command.
const mostRedirects = 3

// client returns a connection that begins at a node of the first cluster, and goes where its keys are.
// Half of them go to the node that MOVED names. The others keep their place among a shard's
// machines, so that all of those have clients.
func (r *round) client(node *Node, timeout time.Duration) *conn {
	c := r.connect(node, timeout)
	if r.deployment != nil {
		c.home, c.keepsPlace = node, c.id%2 == 0
	}
	return c
}

// redirect reports whether a result is a MOVED that the client follows. That is then a refusal.
func (c *conn) redirect(res *result) bool {
	if c.home == nil || res.Type != '-' || !strings.HasPrefix(res.Text, "MOVED ") {
		return false
	}
	cluster, named := c.round.find(res.Text[strings.LastIndex(res.Text, " ")+1:])
	if named == nil {
		return false
	}
	c.round.deployment.redirects.Add(1)
	res.outcome, c.node = refused, named
	if c.keepsPlace {
		c.node = cluster[slices.Index(c.round.nodes, c.home)]
	}
	return true
}

// wander follows a failure. The client tries the shards in turn, since its keys may have left the one that has failed it.
func (c *conn) wander() {
	if c.home != nil {
		c.failures++
		next := c.round.schedules[c.failures%int(c.round.deployment.joined.Load())]
		c.node = next.Nodes()[slices.Index(c.round.nodes, c.home)]
	}
}

// noteSession keeps track of whether the connection has a watch or a transaction, which MOVED ends.
func (c *conn) noteSession(command string) {
	switch command {
	case "WATCH", "LOCK.WATCH", "MULTI":
		c.isInSession = true
	case "EXEC":
		c.isInSession = false
	}
}
