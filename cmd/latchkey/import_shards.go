package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/latchkey-kv/latchkey/internal/cli/endpoint"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// findSources returns the server at an address. For a node of a Redis Cluster, which
// has only a share of the keys, it returns every primary.
func findSources(ctx context.Context, e endpoint.Endpoint, timeout time.Duration, oneShard bool) ([]*source, error) {
	named, err := openSource(ctx, e, timeout)
	if err != nil {
		return nil, err
	}
	if named.info["cluster_enabled"] != "1" {
		return []*source{named}, nil
	}
	shards := []*source{named}
	if !oneShard {
		if shards, err = named.primaries(ctx); err != nil {
			return nil, fmt.Errorf("%s is a node of a Redis Cluster, which cannot be read as a whole (%w). "+
				"To name each primary yourself, give --one-shard and --merge", e.Addr, err)
		}
	}
	for _, s := range shards {
		if s.slots, err = s.readSlots(ctx); err != nil {
			return nil, s.failed(err)
		}
	}
	return shards, nil
}

func (s *source) primaries(ctx context.Context) (shards []*source, err error) {
	ranges, err := s.client.ClusterSlots(ctx).Result() //nolint:staticcheck // unlike CLUSTER SHARDS, it picks the address for clients
	if err != nil {
		return nil, err
	}
	ownHost, _, _ := net.SplitHostPort(s.Addr)
	covered := 0
	for _, slots := range ranges {
		if len(slots.Nodes) == 0 {
			continue
		}
		covered += slots.End - slots.Start + 1
		host, port, _ := net.SplitHostPort(slots.Nodes[0].Addr)
		e := s.Endpoint
		e.Addr = net.JoinHostPort(cmp.Or(host, ownHost), port) // no host means the one that was asked
		if slices.ContainsFunc(shards, func(shard *source) bool { return shard.Addr == e.Addr }) {
			continue
		}
		shard, err := openSource(ctx, e, s.timeout)
		if err != nil {
			return nil, err
		}
		shards = append(shards, shard)
	}
	if covered != slot.Count {
		return nil, fmt.Errorf("only %d of its %d slots have a primary", covered, slot.Count)
	}
	return shards, nil
}

// readSlots returns the ranges of slots that a node says are its own. A key that is
// being moved could be missed on both nodes, so that is an error.
func (s *source) readSlots(ctx context.Context) (string, error) {
	const flags, firstSlot = 2, 8 // the columns of CLUSTER NODES
	nodes, err := s.client.ClusterNodes(ctx).Result()
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(nodes) {
		columns := strings.Fields(line)
		if len(columns) <= firstSlot || !strings.Contains(columns[flags], "myself") {
			continue
		}
		slots := strings.Join(columns[firstSlot:], " ")
		if strings.Contains(slots, "[") {
			return "", errors.New("its slots are being moved: finish the resharding first")
		}
		return slots, nil
	}
	return "", errors.New("it is not the primary of any slot")
}
