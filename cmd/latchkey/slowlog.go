package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

type slowlogCommand struct {
	countFlag
	jsonFlag
}

func (*slowlogCommand) Help() string {
	return `Lists what all nodes' SLOWLOG holds: the latest commands that took longer than the setting
slowlog-log-slower-than. Every node runs a write, and it is listed once, under its client's node.`
}

type slowRow struct {
	shardColumn
	Node    string    `json:"node"`
	Time    time.Time `json:"time"`
	Micros  int64     `json:"micros"`
	Address string    `json:"address"`
	Name    string    `json:"name"`
	Command []string  `json:"command"`
}

func (c *slowlogCommand) Run(ctx context.Context, g *globals) error {
	return askEveryNode(ctx, g, 0, readSlowLog, c.print)
}

func readSlowLog(ctx context.Context, of shardColumn, m member) (rows []slowRow, err error) {
	entries, err := m.redis.SlowLogGet(ctx, -1).Result()
	for _, e := range entries {
		rows = append(rows, slowRow{of, m.id, e.Time.UTC(), e.Duration.Microseconds(), e.ClientAddr, e.ClientName, e.Args})
	}
	return rows, err
}

// withoutEchoes drops what a node has noted of another node's write, if that node has noted it too.
func withoutEchoes(rows []slowRow) []slowRow {
	const together = time.Minute // a node may lag, and so may its clock
	type call struct{ shard, node, command string }
	times := map[call][]time.Time{}
	for _, r := range rows {
		key := call{r.Shard, r.Node, fmt.Sprintf("%q", r.Command)}
		times[key] = append(times[key], r.Time)
	}
	return slices.DeleteFunc(rows, func(r slowRow) bool {
		origin, isEcho := strings.CutPrefix(r.Name, "node:")
		return isEcho && origin != r.Node &&
			slices.ContainsFunc(times[call{r.Shard, origin, fmt.Sprintf("%q", r.Command)}], func(t time.Time) bool { return t.Sub(r.Time).Abs() < together })
	})
}

func (c *slowlogCommand) print(calls []slowRow) error {
	calls = withoutEchoes(calls)
	slices.SortStableFunc(calls, func(a, b slowRow) int { return cmp.Compare(b.Micros, a.Micros) })
	if calls = firstOf(calls, c.Count); c.JSON {
		return printJSON(calls)
	}
	rows := [][]string{{"TOOK", "TIME", "NODE", "ADDRESS", "NAME", "COMMAND"}}
	for _, r := range calls {
		rows = append(rows, []string{roughly(time.Duration(r.Micros) * time.Microsecond), r.Time.Format(time.RFC3339), r.Node, r.Address, r.Name, commandLine(r.Command)})
	}
	return printByShard(rows, calls)
}

// commandLine shows the start of a command, with quotes wherever an argument's ends would be unclear.
func commandLine(args []string) string {
	const longest = 100
	words := make([]string, len(args))
	for i, arg := range args {
		if words[i] = printable(arg); arg == "" || strings.ContainsAny(arg, ` "`) {
			words[i] = strconv.Quote(arg)
		}
	}
	line := []rune(strings.Join(words, " "))
	if len(line) > longest {
		return string(line[:longest]) + "..."
	}
	return string(line)
}
