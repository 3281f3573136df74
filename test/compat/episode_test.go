package compat

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server"
)

const movesPerEpisode = 250

var table = server.Table()

// move is commands that belong together: a generated one with those that make
// its result comparable, or a transaction.
type move = [][]string

// episode starts from empty servers, so it can be played again without the others.
type episode struct {
	protocol resp.Protocol
	// trades has the servers restore each other's keys at the end.
	trades bool
	moves  []move
}

func (e episode) opening() [][]string {
	return [][]string{
		{"HELLO", strconv.Itoa(int(e.protocol))}, {"UNWATCH"}, {"SELECT", "0"}, {"FLUSHALL"}, {"SCRIPT", "FLUSH"}, {"FUNCTION", "FLUSH"},
		// Not A with n, since Redis then forgets n whenever a CONFIG SET of the classes fails.
		{"CONFIG", "SET", "notify-keyspace-events", "KEg$lshzxtn", "hash-max-listpack-entries", "128", "hll-sparse-max-bytes", "3000", "slowlog-max-len", "128"},
	}
}

func (e episode) String() string {
	var text strings.Builder
	for _, args := range slices.Concat(e.moves...) {
		text.WriteString("> " + commandLine(args) + "\n")
	}
	return text.String()
}

// planner turns generated commands into ones whose results do not depend on the
// clock or on luck, or else depend on them in a way that can be checked.
type planner struct {
	generator generate.Generator
	generated int
}

func (p *planner) episode(random *rand.Rand) episode {
	e := episode{protocol: resp.RESP2 + resp.Protocol(random.IntN(2)), trades: random.IntN(4) == 0}
	for _, args := range generate.Fixture(random) {
		if !strings.HasPrefix(args[0], "LOCK.") {
			e.moves = append(e.moves, move{args})
		}
	}
	focused := p.generator.Focus(random)
	next := func(queued bool) move { return p.settle(focused.Next(random), queued) }
	for range movesPerEpisode {
		switch random.IntN(40) {
		case 0:
			keys, _ := focused.WellFormed(random, table.Named("exists"))
			e.moves = append(e.moves, move{append([]string{"WATCH"}, keys[1:]...)})
		case 1, 2:
			e.moves = append(e.moves, transaction(random, next))
		case 3:
			e.moves = append(e.moves, move{{[]string{"UNWATCH", "EXEC", "DISCARD"}[random.IntN(3)]}})
		case 4, 5, 6:
			e.moves = append(e.moves, inScript(random, next(false)))
		default:
			e.moves = append(e.moves, next(false))
		}
	}
	return e
}

func transaction(random *rand.Rand, next func(queued bool) move) move {
	commands := move{{"MULTI"}}
	for range random.IntN(6) {
		commands = append(commands, next(true)...)
	}
	switch random.IntN(20) {
	case 0:
		return append(commands, []string{"DISCARD"})
	case 1:
		commands = append(commands, [][]string{{"MULTI"}, {"WATCH", "list:0"}, {"UNWATCH"}, {"NO-SUCH-COMMAND", "a"}}[random.IntN(4)])
	}
	return append(commands, []string{"EXEC"})
}

// inScript has a script run a move, if that is one command whose reply is exact,
// and which cannot use up the script's budget.
func inScript(random *rand.Rand, m move) move {
	const manyKeys = 100
	if len(m) != 1 || !isExact(m[0]) || countKeys(m[0]) > manyKeys {
		return m
	}
	script := fmt.Sprintf("redis.setresp(%d) return redis.%s(unpack(ARGV))", 2+random.IntN(2), []string{"call", "pcall"}[random.IntN(2)])
	return move{append([]string{"EVAL", script, "0"}, m[0]...)}
}

func countKeys(args []string) int {
	if row, err := table.Lookup(args); err == "" {
		return len(row.Keys.Positions(args))
	}
	return 0
}

// settle returns the move for one generated command.
func (p *planner) settle(args []string, queued bool) move {
	row, err := table.Lookup(args)
	if err == "" && isAvoided(row, args) {
		return nil
	}
	if p.generated++; err != "" {
		return move{args}
	}
	if row.Has(command.Blocking) && !queued {
		shortenWait(row, args)
	}
	p.lengthenLife(row, args)
	p.fixStreamTimes(row, args)

	name := row.Name
	switch {
	case name == "spop":
		// Each server pops its own choice, so the set is put back afterwards.
		return move{{"COPY", args[1], "spare"}, {"SMEMBERS", args[1]}, args, {"SCARD", args[1]}, {"COPY", "spare", args[1], "REPLACE"}, {"DEL", "spare"}}
	case name == "pfcount" && len(args) == 2:
		// Redis writes the count into the sketch, so it counts a copy.
		return move{{"COPY", args[1], "spare"}, {args[0], "spare"}, {"DEL", "spare"}}
	case name == "msetex" && hasPastDeadline(args):
		// Each server removes a dead key when it gets round to it, unless a write meets it.
		if args[1] != "1" {
			return nil
		}
		return move{args, {"GET", args[2]}, {"DEL", args[2]}}
	case name == "xadd" && namesProducer(args):
		args[1] = futureStream
		return move{{"XADD", futureStream, futureMillis + "-*", "a", "1"}, args}
	case strings.HasPrefix(name, "sort"):
		m := move{{"TYPE", args[1]}, args}
		if keys := row.Keys.Positions(args); len(keys) > 1 && hasKeyword(args, "BY") && hasKeyword(args, "ALPHA") {
			m = append(m, []string{"DEL", args[keys[1]]}) // ties are stored in any order
		}
		return m
	case name == "bitfield" && hasKeyword(args, "FAIL"):
		// Redis may create the key without disturbing a WATCH, so both servers are made to.
		return move{args, {"APPEND", args[1], ""}}
	case listsSomePlaces(args):
		return move{{"ZRANGE", args[1], "0", "-1", "WITHSCORES"}, args}
	case name == "scan" || name == "randomkey":
		return move{{"KEYS", "*"}, args}
	case name == "smembers" || name == "hgetall" || name == "hkeys" || name == "hvals":
		return move{{"OBJECT", "ENCODING", args[1]}, args}
	case witnesses[name] != nil:
		// The witness needs one of its own, or an earlier reply could pass for its encoding.
		return move{{"OBJECT", "ENCODING", args[1]}, slices.Insert(slices.Clone(witnesses[name]), 1, args[1]), args}
	case strings.Contains(name, "lex") || (strings.HasPrefix(name, "zrange") && hasKeyword(args, "BYLEX")):
		// A range of names is defined only where all the scores are equal.
		keys := row.Keys.Positions(args)
		key := args[keys[len(keys)-1]]
		return move{{"ZUNIONSTORE", key, "1", key, "WEIGHTS", "0"}, args}
	}
	return move{args}
}

// witnesses read the whole of a key, before a command that picks a part of it.
var witnesses = map[string][]string{
	"srandmember": {"SMEMBERS"}, "sscan": {"SMEMBERS"},
	"hrandfield": {"HGETALL"}, "hscan": {"HGETALL"},
	"zrandmember": {"ZRANGE", "0", "-1", "WITHSCORES"}, "zscan": {"ZRANGE", "0", "-1", "WITHSCORES"},
}

// listsSomePlaces reports whether a command lists only the nearest or the farthest members of an area.
func listsSomePlaces(args []string) bool {
	name := exchange{args: args}.name()
	return (name == "geosearch" || strings.HasPrefix(name, "georadius")) && hasKeyword(args, "COUNT") &&
		!hasKeyword(args, "ANY") && !hasKeyword(args, "STORE") && !hasKeyword(args, "STOREDIST")
}

func hasKeyword(args []string, word string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, word) })
}

// after returns the positions of the arguments that follow any of the keywords.
func after(args []string, words ...string) (positions []int) {
	for i := 2; i < len(args); i++ {
		if hasKeyword(words, args[i-1]) {
			positions = append(positions, i)
		}
	}
	return positions
}
