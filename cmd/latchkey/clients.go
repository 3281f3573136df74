package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

type clientsCommand struct {
	countFlag
	Interval time.Duration `default:"1s" help:"How long to watch, to measure the rates."`
	jsonFlag
}

func (*clientsCommand) Help() string {
	return `Lists the connections of all nodes by their commands a second, and then by their bytes a second.
To close one: latchkey --addr NODE call CLIENT KILL ADDR ADDRESS`
}

// Validate is called by kong.
func (c *clientsCommand) Validate() error {
	if c.Interval <= 0 {
		return fmt.Errorf("--interval is %v: it must be above 0", c.Interval)
	}
	return nil
}

// clientRow is one connection. Its totals are since it was opened.
type clientRow struct {
	shardColumn
	Node              string `json:"node"`
	ID                int64  `json:"id"`
	Address           string `json:"address"`
	Name              string `json:"name"`
	User              string `json:"user"`
	Library           string `json:"library"`
	CommandsPerSecond int64  `json:"commands_per_second"`
	BytesInPerSecond  int64  `json:"bytes_in_per_second"`
	BytesOutPerSecond int64  `json:"bytes_out_per_second"`
	Commands          int64  `json:"commands"`
	BytesIn           int64  `json:"bytes_in"`
	BytesOut          int64  `json:"bytes_out"`
	MemoryBytes       int64  `json:"memory_bytes"`
	AgeSeconds        int64  `json:"age_seconds"`
	LastCommand       string `json:"last_command"`
}

func (c *clientsCommand) Run(ctx context.Context, g *globals) error {
	return askEveryNode(ctx, g, c.Interval, c.watch, c.print)
}

// watch lists a node's clients twice, and takes the differences.
func (c *clientsCommand) watch(ctx context.Context, of shardColumn, m member) ([]clientRow, error) {
	conn := m.redis.Conn()
	defer conn.Close()
	earlier, err := listClients(ctx, conn)
	if err != nil {
		return nil, err
	}
	began, before := time.Now(), map[int64]clientRow{}
	for _, row := range earlier {
		before[row.ID] = row
	}
	select {
	case <-time.After(c.Interval):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	rows, err := listClients(ctx, conn)
	seconds := time.Since(began).Seconds()
	rate := func(count int64) int64 { return int64(math.Ceil(float64(count) / seconds)) }
	for i := range rows {
		row, old := &rows[i], before[rows[i].ID]
		row.shardColumn, row.Node, row.CommandsPerSecond = of, m.id, rate(row.Commands-old.Commands)
		row.BytesInPerSecond, row.BytesOutPerSecond = rate(row.BytesIn-old.BytesIn), rate(row.BytesOut-old.BytesOut)
	}
	return rows, err
}

// listClients leaves out the connection that asks.
func listClients(ctx context.Context, conn *redis.Conn) (rows []clientRow, err error) {
	self, err := conn.ClientID(ctx).Result()
	if err != nil {
		return nil, err
	}
	list, err := conn.ClientList(ctx).Result()
	for line := range strings.Lines(list) {
		if row := parseClient(line); row.ID != self {
			rows = append(rows, row)
		}
	}
	return rows, err
}

func parseClient(line string) clientRow {
	fields := map[string]string{}
	for field := range strings.SplitSeq(strings.TrimSuffix(line, "\n"), " ") {
		name, value, _ := strings.Cut(field, "=")
		fields[name] = value
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(fields[name], 10, 64)
		return n
	}
	return clientRow{
		ID: number("id"), Address: fields["addr"], Name: fields["name"], User: fields["user"], Library: fields["lib-name"],
		Commands: number("tot-cmds"), BytesIn: number("tot-net-in"), BytesOut: number("tot-net-out"),
		MemoryBytes: number("tot-mem"), AgeSeconds: number("age"), LastCommand: strings.TrimPrefix(fields["cmd"], "NULL"),
	}
}

func (c *clientsCommand) print(clients []clientRow) error {
	slices.SortStableFunc(clients, func(a, b clientRow) int {
		return cmp.Or(cmp.Compare(b.CommandsPerSecond, a.CommandsPerSecond),
			cmp.Compare(b.BytesInPerSecond+b.BytesOutPerSecond, a.BytesInPerSecond+a.BytesOutPerSecond), cmp.Compare(b.Commands, a.Commands))
	})
	shown := firstOf(clients, c.Count)
	if c.JSON {
		return printJSON(shown)
	}
	rows := [][]string{{"NODE", "ADDRESS", "NAME", "USER", "CMD/S", "IN/S", "OUT/S", "COMMANDS", "MEMORY", "AGE", "LAST"}}
	for _, r := range shown {
		rows = append(rows, []string{
			r.Node, r.Address, r.Name, r.User, fmt.Sprint(r.CommandsPerSecond), shortSize(r.BytesInPerSecond), shortSize(r.BytesOutPerSecond),
			fmt.Sprint(r.Commands), shortSize(r.MemoryBytes), roughly(time.Duration(r.AgeSeconds) * time.Second), r.LastCommand,
		})
	}
	err := printByShard(rows, shown)
	if len(shown) < len(clients) {
		warn("showing %d of %d clients: --count 0 shows all", len(shown), len(clients))
	}
	return err
}
