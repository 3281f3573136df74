package compat

import (
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

var updateFlag = flag.Bool("update", false, "rewrite the list in docs/differences.md")

// difference is a way in which Latchkey is meant not to answer as Redis does.
type difference struct {
	what, why string
	// leftOut are the rows that are not sent at all.
	leftOut []string
	// avoids picks out requests that are not sent, since the servers' keys would
	// differ afterwards, or Redis would stall.
	avoids func(name string, args []string) bool
	// allows picks out the replies, to any of rows, that differ for this reason.
	rows   []string
	allows func(exchange) bool
}

var differences = []difference{
	{
		what:    "`PFCOUNT` does not store its result in the sketch, there are no `keymiss` events, and a script cannot call `OBJECT IDLETIME` or `OBJECT FREQ`.",
		why:     "A read runs on one node, and changes nothing.",
		leftOut: []string{"object|idletime"},
	},
	{
		what: "`OBJECT ENCODING` names the encoding of a new value with the same contents. `OBJECT REFCOUNT` is always 1. " +
			"`MEMORY USAGE`, `MEMORY STATS` and the `radix-tree` fields of `XINFO STREAM` give other figures.",
		why:     "Values are kept in other structures.",
		leftOut: []string{"memory|stats"},
		rows:    []string{"object|encoding", "object|refcount", "memory|usage"},
		allows: func(x exchange) bool {
			// Redis does not go back to a smaller encoding when a value shrinks.
			outgrown := []string{"int embstr", "int raw", "embstr raw", "intset listpack", "intset hashtable", "listpack hashtable", "listpack skiplist", "listpack quicklist",
				"listpack listpackex", "listpackex hashtable"}
			return (x.ours.Type == ':' && x.theirs.Type == ':') || slices.Contains(outgrown, x.ours.Text+" "+x.theirs.Text)
		},
	},
	{
		what: "`maxmemory` counts the keys alone, by an estimate from their contents. Keys are [evicted](caching.md) just after the write that passes it.",
		why:  "Every replica must refuse the same write, and evict the same keys.",
		avoids: func(name string, args []string) bool {
			return name == "config|set" && slices.ContainsFunc(after(args, "maxmemory"), func(i int) bool { return args[i] != "0" })
		},
	},
	{
		what: "`CONFIG` knows fewer [settings](settings.md), and says why it refuses one. It refuses an empty size, which Redis takes for 0. " +
			"`CONFIG REWRITE` answers `OK`, and does nothing.",
		why:     "Settings are replicated state, and there is no configuration file. A slip would lift a limit on every node.",
		leftOut: []string{"config|rewrite"},
		avoids: func(name string, args []string) bool {
			isEmptySize := func(i int) bool { return args[i] == "" }
			return (name == "config|get" && slices.Contains(args, "*")) ||
				(name == "config|set" && slices.ContainsFunc(after(args, "hll-sparse-max-bytes"), isEmptySize))
		},
		rows: []string{"config|set"},
		allows: func(x exchange) bool {
			return x.ours.Type == '-' && strings.HasSuffix(x.theirs.Text, "can't set immutable config")
		},
	},
	{
		what: "`ACL SAVE` answers `OK` and does nothing, where a Redis with no ACL file gives an error. " +
			"[Security](security.md) has the rules for the `default` user and for logins.",
		why: "Users are replicated state, and there is no ACL file.",
	},
	{
		what: "`HRANDFIELD`, `SRANDMEMBER` and `ZRANDMEMBER` refuse a negative count whose reply would pass 256 MiB. `LCS` names its limit in the error.",
		why:  "No command may stall every replica, or use up its memory. Redis goes on until it has none left.",
		allows: func(x exchange) bool {
			return strings.HasSuffix(x.ours.Text, "for LCS") && strings.Contains(x.theirs.Text, "memory for LCS")
		},
		avoids: func(name string, args []string) bool {
			if !strings.Contains(name, "rand") || len(args) < 3 {
				return false
			}
			count, _ := resp.ParseInt(args[2])
			return count < -1e6 && -count > 0
		},
	},
	{
		what: "`SET` with `GET` and a digest of the wrong length gives only the error. `FUNCTION LIST` shows a line break in an unknown argument as spaces.",
		why:  "Redis breaks the protocol in both: it sends the value as well, and repeats the line break.",
		avoids: func(name string, args []string) bool {
			isShort := func(i int) bool { return len(args[i]) != 16 }
			hasBreak := func(arg string) bool { return strings.ContainsAny(arg, "\r\n") }
			return (name == "set" && hasKeyword(args, "GET") && slices.ContainsFunc(after(args, "IFDEQ", "IFDNE"), isShort)) ||
				(name == "function|list" && slices.ContainsFunc(args, hasBreak))
		},
	},
	{
		what: "Arrays, vector sets, JSON, search, time series and the probabilistic types other than HyperLogLog are left out. Their commands get " +
			"`ERR unknown command`, with the reason. So are the event classes `o`, `c`, `a`, `S`, `T`, `I` and `V`, which `CONFIG SET` refuses.",
		why: "They are outside Latchkey's scope. It reports version 7.4, so that no library takes them for granted.",
		avoids: func(name string, args []string) bool {
			isLater := func(i int) bool { return strings.ContainsAny(args[i], "ocaSTIV") }
			return name == "config|set" && slices.ContainsFunc(after(args, "notify-keyspace-events"), isLater)
		},
	},
	{
		what: "An index of `LSET` past 32 bits is out of range, and a TTL of `RESTORE` that overflows is refused.",
		why:  "Redis lets them wrap round, and changes another element or drops the key.",
		avoids: func(name string, args []string) bool {
			if name != "lset" && name != "restore" {
				return false
			}
			n, _ := resp.ParseInt(args[2])
			return (name == "lset" && n != int64(int32(n))) || n > math.MaxInt64/2
		},
	},
	{
		what: "Scripts have budgets in place of a time limit, and [a few other differences](scripts.md#differences-from-redis). " +
			"They cannot call `COMMAND`.",
		why:  "Every replica runs a script, and must get the same result.",
		rows: []string{"command|getkeys", "command|getkeysandflags", "eval", "eval_ro", "evalsha", "evalsha_ro"},
		allows: func(x exchange) bool {
			return strings.HasPrefix(x.ours.Text, "ERR Unknown Redis command") && strings.HasPrefix(x.theirs.Text, "ERR This Redis command is not allowed")
		},
	},
	{
		what:   "A script prints every NaN as `-nan`.",
		why:    "The sign of a NaN depends on the processor.",
		rows:   []string{"eval", "eval_ro", "evalsha", "evalsha_ro"},
		allows: func(x exchange) bool { return equalButForSignOf("nan", x.ours, x.theirs) },
	},
	{
		what: "A score of `-0` may read as `0`, or the reverse. `ZSCAN` spells a score as `ZSCORE` does: `0.1`, and never `0.10000000000000001`.",
		why:  "In Redis both depend on how the sorted set happens to be encoded. The numbers are equal.",
		allows: func(x exchange) bool {
			return strings.HasPrefix(x.name(), "z") && x.theirs.Type != '-' &&
				(equalButForSignOf("0", x.ours, x.theirs) || (x.name() == "zscan" && sameButForSpelling(x)))
		},
	},
	{
		what: "`SORT ... ALPHA` compares every byte.",
		why:  "Every replica must find the same order. Without `STORE`, Redis goes by its locale and stops at a NUL, so `a` ties with `a\\x00b`.",
		rows: []string{"sort", "sort_ro"},
		allows: func(x exchange) bool {
			return hasKeyword(x.args, "ALPHA") && x.ours.Type == '*' && sameShape(x.ours, x.theirs) &&
				slices.EqualFunc(x.ours.Items, x.theirs.Items, equalUpToNUL)
		},
	},
	{
		// The planner follows such a command with one that aborts it on both servers.
		what: "A `BITFIELD` that creates its key aborts a transaction that watches the key, even if `OVERFLOW FAIL` stops all its writes.",
		why:  "The key did not exist, and now does. Redis lets the transaction run.",
	},
	{
		what: "`XADD` and `XTRIM` with `~` or `ACKED` may stop at another entry if the entries are long. `STOREDIST` may differ in its last bit.",
		why:  "Where such a trim stops depends on how the entries are packed. Every replica must compute the same distance, whatever its processor.",
	},
	{
		what:   "`DUMP` and `FUNCTION DUMP` may give other bytes. Each server restores the other's.",
		why:    "Values are written in the oldest and plainest form that holds them, so that older servers load them too.",
		rows:   []string{"dump", "function|dump"},
		allows: func(x exchange) bool { return x.ours.Type == '$' && sameShape(x.ours, x.theirs) },
	},
	{
		what:    "`COMMAND` and the `HELP` subcommands have their own text. `COMMAND` gives no flags about loading, replicas or busy scripts.",
		why:     "A node is never in those states. Arities, keys, key flags, tips and ACL categories are Redis's.",
		leftOut: []string{"command", "command|count", "command|docs", "command|info", "command|list"},
		rows:    []string{"command|getkeysandflags"},
		allows:  func(x exchange) bool { return strings.EqualFold(x.args[2], "PFCOUNT") }, // which stores nothing here
	},
	{
		what: "`INFO`, `ROLE`, `HELLO`, `MONITOR`, `LATENCY`, `SLOWLOG`, `ACL LOG` and `CLIENT` are about the node that answers. " +
			"`WAIT` and `WAITAOF` answer at once. `READONLY` allows stale reads.",
		why: "Connections belong to one node, and an answered write is already on a majority's disks.",
		leftOut: []string{
			"info", "role", "slowlog|get", "slowlog|len", "client|id", "client|info", "client|list", "client|kill", "wait", "waitaof",
			"monitor", "latency|doctor", "latency|graph", "latency|histogram", "latency|history", "latency|latest", "latency|reset",
		},
	},
	{
		what: "The `SUBSCRIBE` family and `CLIENT REPLY` are refused inside `MULTI`, so `EXEC` aborts. `HELLO` cannot change the protocol there.",
		why: "They would take effect after the transaction's log entry, which has built the other replies. " +
			"A subscriber would miss what is published in between.",
	},
	{
		what: "The commands for replication, persistence, modules and debugging are refused, as are `CLUSTER` except on [shards](shards.md), `MEMORY DOCTOR`, " +
			"`MEMORY MALLOC-STATS` and `MEMORY PURGE`. [Commands](commands.md#unsupported) says what to use.",
		why:     "Raft does their work, or there is nothing for them to act on.",
		leftOut: []string{"memory|doctor", "memory|malloc-stats", "memory|purge"},
	},
}

func equalButForSignOf(number string, a, b resp.Value) bool {
	isNumber := func(v resp.Value) bool { return strings.TrimPrefix(v.Text, "-") == number }
	return a.Type == b.Type && a.Null == b.Null && (a.Text == b.Text || (isNumber(a) && isNumber(b))) &&
		slices.EqualFunc(a.Items, b.Items, func(a, b resp.Value) bool { return equalButForSignOf(number, a, b) })
}

// sameButForSpelling compares pages of ZSCAN, with Redis's scores spelt as in the witness.
func sameButForSpelling(x exchange) bool {
	if x.ours.Type != '*' || len(x.theirs.Items) != 2 {
		return false
	}
	scores, page := witnessedScores(x), slices.Clone(x.theirs.Items[1].Items)
	for pair := range slices.Chunk(page, 2) {
		if score, found := scores[pair[0].Text]; found && scoreOf(score) == scoreOf(pair[1].Text) {
			pair[1].Text = score
		}
	}
	x.theirs.Items = []resp.Value{x.theirs.Items[0], {Type: '*', Items: page}}
	return scannedFrom(2)(x)
}

// witnessedScores reads a witness that is a whole sorted set.
func witnessedScores(x exchange) map[string]string {
	scores := map[string]string{}
	for pair := range slices.Chunk(leaves(x.witness), 2) {
		scores[pair[0].Text] = pair[len(pair)-1].Text
	}
	return scores
}

// scoreOf returns NaN, which equals nothing, for a text that is no number.
func scoreOf(text string) float64 {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return math.NaN()
	}
	return n
}

func equalUpToNUL(a, b resp.Value) bool {
	x, _, _ := strings.Cut(a.Text, "\x00")
	y, _, _ := strings.Cut(b.Text, "\x00")
	return x == y
}

func isLeftOut(row *command.Spec) bool {
	// A generated access rule could lock the test out.
	return strings.HasPrefix(row.Name, "acl") || row.Group == "unsupported" || strings.HasSuffix(row.Name, "|help") ||
		slices.ContainsFunc(differences, func(d difference) bool { return slices.Contains(d.leftOut, row.Name) })
}

func isAvoided(row *command.Spec, args []string) bool {
	return slices.ContainsFunc(differences, func(d difference) bool { return d.avoids != nil && d.avoids(row.Name, args) })
}

func isMeant(x exchange) bool {
	return slices.ContainsFunc(differences, func(d difference) bool {
		return d.allows != nil && (d.rows == nil || slices.Contains(d.rows, x.name())) && d.allows(x)
	})
}

func TestDifferencesPageIsCurrent(t *testing.T) {
	const (
		path  = "../../docs/differences.md"
		begin = "<!-- This table is generated: go test ./test/compat -run DifferencesPage -update -->\n"
		end   = "<!-- End of the generated table. -->\n"
	)
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, rest, _ := strings.Cut(string(page), begin)
	_, tail, found := strings.Cut(rest, end)
	if !found {
		t.Fatalf("%s has lost the comments around its table", path)
	}
	rows := "\n| Difference | Why |\n|---|---|\n"
	for _, d := range differences {
		rows += fmt.Sprintf("| %s | %s |\n", d.what, d.why)
	}
	want := head + begin + rows + "\n" + end + tail
	if *updateFlag {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Errorf("%s is out of date: run this test with -update", path)
	}
}
