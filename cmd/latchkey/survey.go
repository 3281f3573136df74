package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
)

// surveyPatience is how long a node has to say what it is, which needs no leader.
const surveyPatience = 3 * time.Second

// node is one address, and what answered there.
type node struct {
	// redis never resends a command, and waits as long as the call's context.
	redis    *redis.Client
	endpoint endpoint.Endpoint
	info     map[string]string
	members  []member
	// err says why the node did not answer.
	err error
}

// member is one row of RAFT.MEMBERS, and the node itself.
type member struct {
	id, address, peer string
	voter             bool
	// maxLevel is 0 until the member has announced it.
	maxLevel int64
	*node
}

// survey finds every member of the cluster, whether or not it has a leader. A
// member that did not answer has an err.
func (g *globals) survey(ctx context.Context) ([]member, error) {
	endpoints, err := g.endpoints()
	if err != nil {
		return nil, err
	}
	patience := min(g.Timeout, surveyPatience)
	return surveyFrom(ctx, visitAll(ctx, endpoints, patience), patience)
}

// surveyFrom goes on from some nodes that have been visited.
func surveyFrom(ctx context.Context, given []*node, patience time.Duration) ([]member, error) {
	best, err := bestInformed(given)
	if err != nil {
		return nil, err
	}
	members := slices.Clone(best.members)
	var visits sync.WaitGroup
	for i := range members {
		visits.Go(func() { members[i].node = members[i].find(ctx, given, best, patience) })
	}
	visits.Wait()
	return members, nil
}

// bestInformed returns the node whose list of members is the latest.
func bestInformed(nodes []*node) (*node, error) {
	var best *node
	var failures nodeErrors
	for _, n := range nodes {
		switch {
		case n.err != nil:
			failures = append(failures, fmt.Errorf("%s: %w", n.endpoint.Addr, n.err))
		case best != nil && n.clusterID() != "" && best.clusterID() != "" && n.clusterID() != best.clusterID():
			return nil, fmt.Errorf("%s and %s belong to different clusters: give --addr the nodes of one", best.endpoint.Addr, n.endpoint.Addr)
		case best == nil || n.number("raft_applied_index") > best.number("raft_applied_index"):
			best = n
		}
	}
	if best == nil {
		return nil, fmt.Errorf("%w (%w)", client.ErrUnavailable, failures)
	}
	return best, nil
}

// nodeErrors says on one line why each of some nodes did not answer.
type nodeErrors []error

func (e nodeErrors) Error() string { return strings.ReplaceAll(errors.Join(e...).Error(), "\n", "; ") }

// find prefers an address that the user gave, since the one that a member
// advertises may not be reachable from here.
func (m member) find(ctx context.Context, given []*node, like *node, patience time.Duration) *node {
	isMember := func(n *node) bool { return n.info["raft_node_id"] == m.id && n.clusterID() == like.clusterID() }
	if i := slices.IndexFunc(given, isMember); i >= 0 {
		return given[i]
	}
	if i := slices.IndexFunc(given, func(n *node) bool { return n.err != nil && n.endpoint.Addr == m.address }); i >= 0 {
		return given[i]
	}
	if m.address == "" {
		return &node{err: errors.New("it has not told the cluster its address yet")}
	}
	e := like.endpoint
	e.Addr = m.address
	n := visit(ctx, e, patience)
	if n.err == nil && !isMember(n) {
		return &node{endpoint: e, err: fmt.Errorf("node %q of cluster %q answers at its address", n.info["raft_node_id"], n.clusterID())}
	}
	return n
}

func visitAll(ctx context.Context, endpoints []endpoint.Endpoint, patience time.Duration) []*node {
	nodes := make([]*node, len(endpoints))
	var visits sync.WaitGroup
	for i, e := range endpoints {
		visits.Go(func() { nodes[i] = visit(ctx, e, patience) })
	}
	visits.Wait()
	return nodes
}

func visit(ctx context.Context, e endpoint.Endpoint, patience time.Duration) *node {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	n := &node{endpoint: e, redis: redis.NewClient(&redis.Options{
		Addr: e.Addr, Username: e.Username, Password: e.Password, TLSConfig: e.TLS,
		MaxRetries: -1, DialerRetries: 1, DialTimeout: patience, ReadTimeout: -1, ContextTimeoutEnabled: true, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	})}
	info, err := n.redis.Info(ctx).Result()
	if err != nil {
		n.err = e.ExplainHandshake(ctx, err)
		return n
	}
	if n.info = endpoint.ParseInfo(info); n.info["raft_node_id"] == "" {
		n.err = errors.New("it is not a Latchkey node")
		return n
	}
	rows, err := n.redis.Do(ctx, "RAFT.MEMBERS").Slice()
	for _, row := range rows {
		fields := fieldsOf(row)
		text := func(name string) string { return fmt.Sprint(cmp.Or(fields[name], any(""))) }
		maxLevel, _ := fields["level"].(int64)
		n.members = append(n.members, member{id: text("id"), address: text("address"), peer: text("peer"), voter: text("voter") == "1", maxLevel: maxLevel})
	}
	n.err = err
	return n
}

// fieldsOf reads a map in either protocol. go-redis falls back on RESP2 after any error
// reply to HELLO, such as the TRYAGAIN of a login during an election.
func fieldsOf(reply any) map[any]any {
	flat, isFlat := reply.([]any)
	if !isFlat {
		fields, _ := reply.(map[any]any)
		return fields
	}
	fields := map[any]any{}
	for i := 0; i+1 < len(flat); i += 2 {
		fields[fmt.Sprint(flat[i])] = flat[i+1]
	}
	return fields
}

func (n *node) clusterID() string { return n.info["raft_cluster_id"] }

// number returns a field of INFO, or 0.
func (n *node) number(field string) int64 {
	number, _ := strconv.ParseInt(n.info[field], 10, 64)
	return number
}

// reported returns a field of INFO, or nil.
func (n *node) reported(field string) *int64 {
	if n.info[field] == "" {
		return nil
	}
	return new(n.number(field))
}
