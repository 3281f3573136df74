package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
)

// group is the members of one shard, or of a cluster that is not sharded.
type group struct {
	// shard is the start of its ID. It is empty if there are no shards.
	shard   string
	members []member
}

// about begins a message with the shard's name.
func (gr group) about(message string) string {
	if gr.shard == "" {
		return message
	}
	return fmt.Sprintf("shard %s: %s", gr.shard, message)
}

func (gr group) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s%w", gr.about(""), err)
}

// endpoints returns those of the members that answer, or else says why none does.
func (gr group) endpoints() (all []endpoint.Endpoint, _ error) {
	var failures nodeErrors
	for _, m := range gr.members {
		if m.err == nil {
			all = append(all, m.endpoint)
		} else {
			failures = append(failures, fmt.Errorf("%s: %w", m.id, m.err))
		}
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%w (%w)", client.ErrUnavailable, failures)
	}
	return all, nil
}

// surveyShards is survey for every shard. Unlike deployment, it needs no majority anywhere.
func (g *globals) surveyShards(ctx context.Context) ([]group, error) {
	endpoints, err := g.endpoints()
	if err != nil {
		return nil, err
	}
	patience := min(g.Timeout, surveyPatience)
	given := visitAll(ctx, endpoints, patience)
	entry := slices.IndexFunc(given, func(n *node) bool { return n.err == nil && len(n.shards()) > 0 })
	if entry < 0 {
		members, err := surveyFrom(ctx, given, patience)
		return []group{{members: members}}, err
	}
	listed := given[entry].shards()
	groups := make([]group, len(listed))
	var visits sync.WaitGroup
	for i, s := range listed {
		visits.Go(func() {
			groups[i] = group{shortID(s.ID), surveyShard(ctx, s.Members, given, given[entry].endpoint, patience)}
		})
	}
	visits.Wait()
	return groups, nil
}

// shards returns those that the node's INFO lists, in order of their masters' addresses.
func (n *node) shards() (all []shard.Shard) {
	for i := 0; ; i++ {
		line, isListed := n.info[fmt.Sprint("cluster_member", i)]
		if !isListed {
			break
		}
		fields := map[string]string{}
		for field := range strings.SplitSeq(line, ",") {
			name, value, _ := strings.Cut(field, "=")
			fields[name] = value
		}
		if id := shard.ID(fields["shard"]); len(all) == 0 || all[len(all)-1].ID != id {
			all = append(all, shard.Shard{ID: id})
		}
		last := &all[len(all)-1]
		last.Members = append(last.Members, shard.Member{Node: fields["name"], ID: fields["id"], Address: fields["address"]})
	}
	slices.SortFunc(all, func(a, b shard.Shard) int { return cmp.Compare(a.Members[0].Address, b.Members[0].Address) })
	return all
}

var errNotListed = errors.New("the node there is of another cluster, or has yet to catch up with this shard")

// surveyShard prefers the addresses that the user gave, as survey does.
func surveyShard(ctx context.Context, listed []shard.Member, given []*node, like endpoint.Endpoint, patience time.Duration) []member {
	nodes := make([]*node, len(listed))
	var visits sync.WaitGroup
	for i, wanted := range listed {
		visits.Go(func() {
			isWanted := func(n *node) bool { return n.info["cluster_node_id"] == wanted.ID }
			hasFailed := func(n *node) bool { return n.err != nil && n.endpoint.Addr == wanted.Address }
			e := like
			e.Addr = wanted.Address
			if at := slices.IndexFunc(given, func(n *node) bool { return isWanted(n) || hasFailed(n) }); at >= 0 {
				nodes[i] = given[at]
			} else if nodes[i] = visit(ctx, e, patience); nodes[i].err == nil && !isWanted(nodes[i]) {
				nodes[i] = &node{endpoint: e, err: errNotListed}
			}
		})
	}
	visits.Wait()
	// A member that has yet to catch up can still be known by its cluster's ID, if another answers.
	known := slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return errors.Is(n.err, errNotListed) })
	members, err := surveyFrom(ctx, known, patience)
	if err != nil {
		for i, m := range listed {
			members = append(members, member{id: m.Node, address: m.Address, node: nodes[i]})
		}
	}
	return members
}

// blameShards names the shards that do not serve, if that is why a call that covers them all has failed.
func (g *globals) blameShards(ctx context.Context, cause error) error {
	if !errors.Is(cause, client.ErrUnavailable) {
		return cause
	}
	groups, err := g.surveyShards(ctx)
	if err != nil || groups[0].shard == "" {
		return cause
	}
	_, failures := onEach(groups, func(gr group) (serves bool, err error) {
		if serves = hasMajority(ctx, gr.members, min(g.Timeout, surveyPatience)); !serves {
			err = errors.New("it has no majority that can serve")
		}
		return serves, err
	})
	if errors.Join(failures...) == nil {
		return cause
	}
	return exitError{exitUnavailable, fmt.Errorf("the list would be incomplete: %w", failures)}
}

// onEach does some work on all groups at once.
func onEach[T any](groups []group, work func(group) (T, error)) ([]T, nodeErrors) {
	results, failures := make([]T, len(groups)), make(nodeErrors, len(groups))
	var working sync.WaitGroup
	for i, gr := range groups {
		working.Go(func() {
			result, err := work(gr)
			results[i], failures[i] = result, gr.explain(err)
		})
	}
	working.Wait()
	return results, failures
}

// shardColumn is embedded by a row that is of one shard.
type shardColumn struct {
	Shard string `json:"shard,omitempty"`
}

func (c shardColumn) shardName() string { return c.Shard }

// printByShard is printTable, with a first column for the shard if the records have one. Each has a row.
func printByShard[T interface{ shardName() string }](rows [][]string, records []T) error {
	if len(records) > 0 && records[0].shardName() != "" {
		rows[0] = slices.Insert(rows[0], 0, "SHARD")
		for i, record := range records {
			rows[i+1] = slices.Insert(rows[i+1], 0, record.shardName())
		}
	}
	return printTable(rows)
}
