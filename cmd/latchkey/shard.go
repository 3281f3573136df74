package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/term"

	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/backup"
)

type shardCommand struct {
	Init      shardInit      `cmd:"" help:"Make a running cluster, with its data, the first shard."`
	Add       shardAdd       `cmd:"" help:"Add an empty cluster as a shard with no slots."`
	Move      shardMove      `cmd:"" help:"Move a range of slots to a shard."`
	Rebalance shardRebalance `cmd:"" help:"Give every shard the same number of slots."`
	Remove    shardRemove    `cmd:"" help:"Move a shard's slots to the others, and take it off the map."`
	Status    shardStatus    `cmd:"" help:"Show each shard's slots, keys, memory and moves."`
}

const changesForClients = `A cluster that has become a shard stays one. For its clients that means:
  - They must use their library's cluster mode, once there is a second shard.
  - The keys and locks of one command, transaction or script must be in one slot, as a {tag} in their names ensures.
  - There is only database 0, and a SCAN that is under way must start again.
Commands wait while the keys are put in order of slot, which takes about a second for each million.`

type shardInit struct {
	Yes bool `help:"Do not ask before going ahead, as is done on a terminal."`
}

func (s *shardInit) Run(ctx context.Context, g *globals) error {
	nodes, err := g.futureShard(ctx)
	if err != nil {
		return err
	}
	if _, err := askShard(ctx, nodes); !isNoShard(err) {
		return sayUnless(err, "The cluster is a shard already.")
	}
	fmt.Println(changesForClients)
	if !s.Yes && term.IsTerminal(int(os.Stdin.Fd())) && !confirms("Go ahead?") {
		return errors.New("nothing was changed")
	}
	if _, err := nodes.do(ctx, "RAFT.SHARD", "INIT", newShardID(), newShardID()); err != nil {
		return fmt.Errorf("the cluster cannot become a shard: %w", withoutCode(err))
	}
	_, err = g.awaitShards(ctx, "describe itself", func(d *deployment) bool { return len(d.shards[0].Members) > 0 })
	return sayUnless(err, "The cluster is now a shard, with every slot. Add others with 'latchkey shard add'.")
}

func confirms(question string) bool {
	fmt.Print(question, " [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is no
	return slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
}

func sayUnless(err error, done string) error {
	if err == nil {
		_, err = fmt.Println(done)
	}
	return err
}

func withoutCode(err error) error {
	if isRefusal(err) {
		_, text, _ := strings.Cut(err.Error(), " ")
		return errors.New(text)
	}
	return err
}

func newShardID() string {
	id := make([]byte, 20)
	_, _ = rand.Read(id) // it never fails
	return hex.EncodeToString(id)
}

// futureShard connects to a cluster, and checks what the cluster cannot check by itself.
func (g *globals) futureShard(ctx context.Context) (*failover, error) {
	nodes, err := g.failover(ctx)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(nodes.members, func(m member) bool { return m.peer == "" }) {
		return nil, errors.New("shards talk over their peer ports, and this cluster has none: start its node with --peer-listen")
	}
	if !slices.ContainsFunc(nodes.members, func(m member) bool { return m.number("raft_level") >= 2 }) {
		return nil, errors.New("a shard must be at level 2: upgrade every node")
	}
	return nodes, nil
}

type shardAdd struct {
	Node string `arg:"" placeholder:"HOST:PORT" help:"Any node of the new cluster."`
}

func (*shardAdd) Help() string {
	return `The new cluster gets the users, settings, scripts and functions of the shard that --addr names. Its nodes
need the same --password-file, or the same authority for TLS, as the other shards' nodes.`
}

func (a *shardAdd) Run(ctx context.Context, g *globals) error {
	d, err := g.deployment(ctx)
	if err != nil {
		return err
	}
	nodes, err := d.at(a.Node).futureShard(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", a.Node, err)
	}
	added, err := askShard(ctx, nodes)
	if err == nil && len(added.slots()) > 0 && added.known.Deployment == d.known.Deployment {
		return sayUnless(nil, fmt.Sprintf("Nothing was changed: %s is of shard %s, which has slots already.", a.Node, shortID(added.ID)))
	} else if isNoShard(err) {
		added, err = join(ctx, d, nodes)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%s cannot become a shard: %w", a.Node, withoutCode(err))
	case added.known.Deployment != d.known.Deployment || added.known.Shard(added.ID).HasLeft:
		return fmt.Errorf("%s is a shard of another deployment, or has been removed: start a new cluster with blank data directories", a.Node)
	}
	_, err = g.awaitShards(ctx, "hear of the new one, whose nodes must reach their peer ports and know their password", func(d *deployment) bool {
		return d.allKnow(func(known *shard.Map) bool { return len(known.Shard(added.ID).Members) > 0 })
	})
	return sayUnless(err, fmt.Sprintf("Shard %s is added. Give it slots with 'latchkey shard rebalance' or 'latchkey shard move'.", shortID(added.ID)))
}

func join(ctx context.Context, d *deployment, nodes *failover) (*shardView, error) {
	if err := copySetup(ctx, d.entry.nodes, nodes); err != nil {
		return nil, err
	}
	if _, err := nodes.do(ctx, "RAFT.SHARD", "JOIN", newShardID(), d.known.Marshal()); err != nil {
		return nil, err
	}
	return askShard(ctx, nodes)
}

// copySetup replaces the users, settings, scripts and functions of a cluster, unless that has keys or locks.
func copySetup(ctx context.Context, from, to *failover) error {
	var file bytes.Buffer
	err := from.retry(ctx, func(c *redis.Client) error {
		file.Reset()
		_, err := download(ctx, c, from.timeout, &file, backup.NoKeys)
		return err
	})
	if err != nil {
		return err
	}
	// JOIN checks this too, but by then the cluster's setup has been replaced.
	if info, err := to.currentInfo(ctx); err != nil {
		return err
	} else if info["used_memory_dataset"] != "0" || info["locks_held"] != "0" {
		return errors.New("it has keys or locks")
	}
	// An interrupted copy may have left functions, which IFEMPTY counts. With REPLACE, a key that has just been written would be lost.
	if _, err := to.do(ctx, "FUNCTION", "FLUSH"); err != nil {
		return err
	}
	return to.stageWithSetup(ctx, "IFEMPTY", commitRestore, func(emit func([]byte) error) (setup *backup.Setup, err error) {
		err = backup.Read(&file, func(h backup.Header) { setup = h.Setup }, emit)
		return setup, err
	})
}
