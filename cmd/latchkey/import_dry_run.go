package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/cmd/latchkey/replication"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
)

// rehearsal is a destination that only finds out what could be taken.
type rehearsal struct{ tally *tally }

func (r rehearsal) putKeys(_ context.Context, _ int, keys []*dumped) error {
	for _, key := range keys {
		check := lengthCheck{Visitor: contents.Discard}
		if key.err = key.visit(&check); check.isTooLong {
			key.err = rdb.ErrLongString
		}
		if key.err == nil {
			r.tally.keys++
		}
	}
	return nil
}

type lengthCheck struct {
	contents.Visitor
	isTooLong bool
}

func (c *lengthCheck) Text(text string) { c.isTooLong = len(text) > limits.StringBytes }

func (r rehearsal) putLibrary(_ context.Context, source string) error {
	if _, err := script.ReadLibraries(source); err != nil {
		return fmt.Errorf("%w: %w", errBadLibrary, err)
	}
	r.tally.libraries++
	return nil
}

// copyOnce reads the source as --follow would begin to, which shows that it is allowed.
func (i *importer) copyOnce(ctx context.Context, to destination) error {
	s := i.sources[0]
	if err := i.checkFollowing(ctx); err != nil {
		return err
	}
	link, err := replication.Dial(ctx, s.Endpoint, s.timeout, replication.Position{})
	if err != nil {
		return s.explain(err)
	}
	defer link.Close()
	if err = link.AwaitCopy(); err == nil {
		err = link.ReadCopy(func(file *rdb.File, size int64) error { return i.newLoader(ctx, file, size, to).load() })
	}
	if err != nil {
		return s.explain(err)
	}
	return nil
}

// noticeableSettings are those that a client can tell from the way it is served, and whose
// defaults are the same here.
var noticeableSettings = []string{
	"hll-sparse-max-bytes", "latency-monitor-threshold", "lfu-decay-time", "lfu-log-factor", "maxmemory", "maxmemory-clients",
	"maxmemory-samples", "notify-keyspace-events", "slowlog-log-slower-than", "slowlog-max-len", "stream-node-max-entries",
	"tcp-keepalive", "timeout", "tracking-table-max-keys",
}

// leftBehind returns a line for each thing beside the data that no import copies, and that the
// cluster does not have already.
func (i *importer) leftBehind(ctx context.Context) (lines []string, err error) {
	if len(i.sources) == 0 {
		return []string{"Users and settings: an RDB file holds none. Take them from the server's configuration, with its maxmemory-policy."}, nil
	}
	s := i.sources[0]
	err = i.nodes.retry(ctx, func(node *redis.Client) error {
		ctx, cancel := context.WithTimeout(ctx, i.nodes.timeout)
		defer cancel()
		lines = nil
		for _, part := range []struct {
			name    string
			compare func(ctx context.Context, theirs, ours *redis.Client) ([]string, error)
		}{{"Users", compareUsers}, {"Settings and eviction", compareSettings}} {
			found, err := part.compare(ctx, s.client, node)
			if isRefusal(err) {
				found = []string{fmt.Sprintf("%s: they are not copied, and could not be compared (%v).", part.name, err)}
			} else if err != nil {
				return err
			}
			lines = append(lines, found...)
		}
		return nil
	})
	return slices.Concat(lines, i.compareSizes()), err
}

func compareUsers(ctx context.Context, theirs, ours *redis.Client) (lines []string, err error) {
	var rules [2]map[string][]string
	for side, server := range []*redis.Client{theirs, ours} {
		users, err := server.ACLList(ctx).Result()
		if err != nil {
			return nil, err
		}
		rules[side] = map[string][]string{}
		for _, user := range users {
			if words := strings.Fields(user); len(words) >= 2 {
				rules[side][words[1]] = words[2:]
			}
		}
	}
	isPassword := func(rule string) bool { return strings.HasPrefix(rule, "#") }
	for _, name := range slices.Sorted(maps.Keys(rules[0])) {
		there, here := rules[0][name], rules[1][name]
		switch {
		case here == nil:
			lines = append(lines, fmt.Sprintf("User %q is not copied: create it with ACL SETUSER, from its line in ACL LIST.", name))
		case name == "default" && slices.ContainsFunc(there, isPassword) && slices.Contains(here, "nopass"):
			lines = append(lines, `User "default" has a password there and none here: start the nodes with --password-file.`)
		case !slices.Equal(rightsIn(there), rightsIn(here)):
			lines = append(lines, fmt.Sprintf("User %q has other rules here: compare the two lines in ACL LIST.", name))
		}
	}
	return lines, nil
}

// rightsIn leaves out passwords, and the rules that versions of Redis list differently.
func rightsIn(rules []string) []string {
	return slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(rules), func(rule string) bool {
		return rule[0] == '#' || slices.Contains([]string{"nopass", "sanitize-payload", "resetchannels", "alldbs"}, rule)
	})))
}

func compareSettings(ctx context.Context, theirs, ours *redis.Client) (lines []string, err error) {
	there, err := theirs.ConfigGet(ctx, "*").Result()
	if err != nil {
		return nil, err
	}
	here, err := ours.ConfigGet(ctx, "*").Result()
	if err != nil {
		return nil, err
	}
	const policy = "maxmemory-policy"
	if there[policy] != here[policy] {
		lines = append(lines, fmt.Sprintf("Eviction: %s is %s there and %s here. To evict alike, run CONFIG SET %[1]s %[2]s.", policy, there[policy], here[policy]))
	}
	for _, name := range noticeableSettings {
		value, isThere := there[name]
		if _, isHere := here[name]; isThere && isHere && !isSameSetting(name, value, here[name]) {
			lines = append(lines, fmt.Sprintf("Setting %s is %q there and %q here.", name, value, here[name]))
		}
	}
	return lines, nil
}

func isSameSetting(name, a, b string) bool {
	if name == "notify-keyspace-events" { // letters in any order
		return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
	}
	return a == b
}

func (i *importer) compareSizes() (lines []string) {
	var bytes, scripts int64
	for _, s := range i.sources {
		dataset, _ := strconv.ParseInt(s.info["used_memory_dataset"], 10, 64)
		cached, _ := strconv.ParseInt(s.info["number_of_cached_scripts"], 10, 64)
		bytes, scripts = bytes+dataset, max(scripts, cached)
	}
	var room int64
	for _, nodes := range i.clusters() {
		room += nodes.members[0].number("maxmemory_effective")
	}
	if room > 0 && bytes > room {
		lines = append(lines, fmt.Sprintf("Memory: the keys take %d bytes there, and maxmemory allows %d here. They may not fit.", bytes, room))
	}
	if scripts > 0 {
		lines = append(lines, fmt.Sprintf("Scripts: its cache of %s is not copied. Clients send them again after NOSCRIPT.", counted(scripts, "script", "scripts")))
	}
	return lines
}
