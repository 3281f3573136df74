package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	// verifyRounds allows for a node that passes the mark by installing a snapshot,
	// or has no leader for a while.
	verifyRounds = 3
	// slowestHashing, in bytes of memory a second, sets how long a node may take.
	slowestHashing = 5 * limits.MiB
)

type verifyCommand struct{ jsonFlag }

func (*verifyCommand) Help() string {
	return `Every node hashes its whole state at the same log index, while writes go on. Exits 0 only if every
member answers and all agree. Shards are checked one after another.`
}

type verification struct {
	Agree   bool      `json:"agree"`
	Members []verdict `json:"members"`
}

type verdict struct {
	shardColumn
	ID     string `json:"id"`
	Index  int64  `json:"index,omitempty"`
	Digest string `json:"digest,omitempty"`
	// Result is "agrees" for a digest that most of the answers have, or else
	// "differs", or "unchecked" with an Error.
	Result string `json:"result"`
	Error  string `json:"error,omitempty"`

	worthRepeating bool
}

func (v *verifyCommand) Run(ctx context.Context, g *globals) error {
	groups, err := patiently(ctx, g, g.surveyShards)
	if err != nil {
		return err
	}
	var all []verdict
	var outcomes nodeErrors
	for _, gr := range groups {
		verdicts, err := digests(ctx, gr.members, g.Timeout)
		switch {
		case err == nil:
			err = judge(verdicts)
		case gr.shard == "" || ctx.Err() != nil:
			return err
		default:
			verdicts = allUnchecked(gr.members, err)
		}
		for _, each := range verdicts {
			each.Shard = gr.shard
			all = append(all, each)
		}
		if err != nil {
			outcomes = append(outcomes, gr.explain(err))
		}
	}
	if v.JSON {
		err = printJSON(verification{len(outcomes) == 0, all})
	} else {
		err = printVerdicts(all)
	}
	if len(outcomes) > 0 {
		return errors.Join(err, outcomes)
	}
	return err
}

func digests(ctx context.Context, members []member, timeout time.Duration) (verdicts []verdict, _ error) {
	nodes, err := newFailover(members, timeout)
	if err != nil {
		return nil, err
	}
	for range verifyRounds {
		verdicts, err = digestsAtMark(ctx, nodes, members)
		if err != nil || !slices.ContainsFunc(verdicts, func(v verdict) bool { return v.worthRepeating }) {
			break
		}
	}
	return verdicts, err
}

func allUnchecked(members []member, why error) (verdicts []verdict) {
	for _, m := range members {
		verdicts = append(verdicts, verdict{ID: m.id, Result: "unchecked", Error: cmp.Or(m.err, why).Error()})
	}
	return verdicts
}

func digestsAtMark(ctx context.Context, nodes *failover, members []member) ([]verdict, error) {
	var mark string
	err := nodes.retry(ctx, func(c *redis.Client) error {
		ctx, cancel := context.WithTimeout(ctx, nodes.timeout)
		defer cancel()
		mark = rand.Text() // a new one for each try, so that no name is in the log twice
		return c.Do(ctx, "RAFT.MARK", mark).Err()
	})
	if err != nil {
		return nil, err
	}
	bar := showProgress("Hashing on nodes", int64(len(members)))
	defer bar.erase()
	verdicts := make([]verdict, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() {
			verdicts[i] = m.digestAt(ctx, mark, nodes.timeout)
			bar.add(1)
		})
	}
	asking.Wait()
	return verdicts, context.Cause(ctx)
}

func (m member) digestAt(ctx context.Context, mark string, timeout time.Duration) verdict {
	v, err := verdict{ID: m.id, Result: "unchecked"}, m.err
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, timeout+time.Duration(m.number("used_memory")/slowestHashing)*time.Second)
		defer cancel()
		var reply []any
		if reply, err = m.redis.Do(ctx, "RAFT.DIGEST", mark).Slice(); err == nil && len(reply) == 2 {
			v.Index, _ = reply[0].(int64)
			v.Digest, _ = reply[1].(string)
		}
		v.worthRepeating = isRefusal(err) || redis.HasErrorPrefix(err, "TRYAGAIN")
	}
	if err != nil {
		v.Error = err.Error()
	}
	return v
}

// judge fills in the results, and returns an error unless all agree.
func judge(verdicts []verdict) error {
	votes, answers := map[string]int{}, 0
	for _, v := range verdicts {
		if v.Digest != "" {
			votes[v.Digest]++
			answers++
		}
	}
	var differing, unchecked []string
	for i := range verdicts {
		switch v := &verdicts[i]; {
		case v.Digest == "":
			unchecked = append(unchecked, v.ID+": "+v.Error)
		case 2*votes[v.Digest] > answers:
			v.Result = "agrees"
		default:
			v.Result, differing = "differs", append(differing, v.ID)
		}
	}
	switch {
	case len(differing) == answers && answers > 0:
		return errors.New("the replicas differ, and no digest has a majority")
	case len(differing) > 0:
		return fmt.Errorf("the replicas differ: most agree, but not %s", strings.Join(differing, ", "))
	case len(unchecked) > 0:
		return fmt.Errorf("not every node could be checked (%s)", strings.Join(unchecked, "; "))
	}
	return nil
}

func printVerdicts(verdicts []verdict) error {
	rows := [][]string{{"ID", "INDEX", "DIGEST", "RESULT"}}
	for _, v := range verdicts {
		row := []string{v.ID, "", v.Digest, v.Result}
		if v.Digest != "" {
			row[1] = strconv.FormatInt(v.Index, 10)
		}
		rows = append(rows, row)
	}
	return printByShard(rows, verdicts)
}
