package compat

// The differential test sends the same generated commands to a node and to a
// real Redis 8.8, and compares their replies, their events and their keys.
//
//	go test ./test/compat -run 'TestDifferential$' -seed 7 -commands 1000000

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "the seed of the differential test")
	commandsFlag = flag.Int("commands", 0, "how many commands it generates, if not the usual number")
	shrinkFlag   = flag.Bool("shrink", true, "find the commands that lead to each difference")
	reportsFlag  = flag.Int("reports", 3, "how many differences it reports before it stops")
)

const (
	shortRunCommands = 10_000
	longRunCommands  = 150_000

	// endChannel carries the message that follows an episode's last event.
	endChannel = "end of episode"
)

func TestDifferential(t *testing.T) { compareWithRedis(t, shortRunCommands) }

func TestLongDifferential(t *testing.T) {
	harness.Long(t)
	rows, succeeded := compareWithRedis(t, longRunCommands)
	for _, row := range rows {
		if succeeded[row.Name] == 0 && !strings.HasSuffix(row.Name, "|kill") && !t.Failed() {
			t.Errorf("%s was compared only as an error, or never", row.Title())
		}
	}
}

// comparableRows returns those of the rows that Redis has too, and that are not left out.
func comparableRows(redis *realredis.Conn, rows []*command.Spec) []*command.Spec {
	return slices.DeleteFunc(rows, func(row *command.Spec) bool {
		return redis.Do("COMMAND", "INFO", row.Name).Items[0].Null || isLeftOut(row)
	})
}

func compareWithRedis(t *testing.T, goal int) (rows []*command.Spec, succeeded map[string]int) {
	redis, node := realredis.Start8(t), harness.Start(t, 1).Nodes[0]
	p := &pair{ours: newSide(t, node.Dial), theirs: newSide(t, redis.Dial), succeeded: map[string]int{}}
	p.theirs.client.Do("CONFIG", "SET", "hz", "500") // so that a blocked command times out promptly
	rows = comparableRows(p.theirs.client, generate.Rows(table))
	if *commandsFlag > 0 {
		goal = *commandsFlag
	}
	planner := &planner{generator: generate.Generator{Rows: rows}}
	reported := map[string]bool{}
	for i := uint64(0); planner.generated < goal && len(reported) < *reportsFlag; i++ {
		e := planner.episode(rand.New(rand.NewPCG(*seedFlag, i)))
		if found := p.play(e); found != nil && !reported[found.subject] {
			reported[found.subject] = true
			if *shrinkFlag {
				e, found = p.shrink(e, found)
			} else {
				e.moves = nil
			}
			t.Errorf("seed %d, episode %d, RESP%d:\n%s%s", *seedFlag, i, e.protocol, e, found.detail)
		}
		if i%200 == 199 {
			t.Logf("%d commands so far", planner.generated)
		}
	}
	t.Logf("%d generated commands of %d rows; compared %d replies and %d events", planner.generated, len(rows), p.replies, p.events)
	return rows, p.succeeded
}

// side is one of the two servers.
type side struct {
	t                  testing.TB
	client, subscriber *realredis.Conn
}

func newSide(t testing.TB, dial func(testing.TB) *realredis.Conn) side {
	s := side{t: t, client: dial(t), subscriber: dial(t)}
	s.subscriber.Do("PSUBSCRIBE", "*")
	return s
}

func (s side) send(commands [][]string) {
	pipeline := resp.NewWriter(resp.RESP2)
	for _, args := range commands {
		pipeline.Bulks(args)
	}
	if _, err := s.client.Write(pipeline.Bytes()); err != nil {
		s.t.Fatal(err)
	}
}

// takeEvents returns all that has been published since the last call.
func (s side) takeEvents() (events []string) {
	s.client.Do("PUBLISH", endChannel, "")
	for {
		message := s.subscriber.Receive().Items
		if message[2].Text == endChannel {
			return events
		}
		events = append(events, fmt.Sprintf("%q %q", message[2].Text, message[3].Text))
	}
}

// pair is both servers, and a tally of what they have been compared on.
type pair struct {
	ours, theirs    side
	replies, events int
	succeeded       map[string]int
}

// mismatch is a difference that nothing allows.
type mismatch struct {
	subject, detail string
	// args is the command whose replies differ, if that is the mismatch.
	args []string
}

// play runs an episode from empty servers, and returns its first mismatch.
func (p *pair) play(e episode) *mismatch {
	p.run(e.opening())
	p.ours.takeEvents()
	p.theirs.takeEvents()
	if found := p.compare(p.run(slices.Concat(e.moves...))); found != nil {
		return found
	}
	if found := p.compareEvents(p.ours.takeEvents(), p.theirs.takeEvents()); found != nil {
		return found
	}
	listing := p.run(listKeys())
	if found := p.compare(append(listing, p.run(forEachKey(listing, readKey))...)); found != nil {
		return &mismatch{"keys by " + found.subject, "and at the end: " + found.detail, found.args}
	}
	if e.trades {
		if found := p.compare(append(p.trade(listing), p.run(forEachKey(listing, readKey))...)); found != nil {
			return &mismatch{"traded keys by " + found.subject, "and after trading dumps: " + found.detail, found.args}
		}
	}
	return nil
}

// run pipelines commands to both servers. The commands of a transaction appear
// twice in the result: as they were queued, and as they ran.
func (p *pair) run(commands [][]string) (exchanges []exchange) {
	p.ours.send(commands)
	p.theirs.send(commands)
	var queued [][]string
	for _, args := range commands {
		x := exchange{args: args, ours: p.ours.client.Receive(), theirs: p.theirs.client.Receive()}
		switch {
		case x.theirs.Type == '+' && x.theirs.Text == "QUEUED":
			queued = append(queued, args)
		case args[0] == "MULTI" && x.theirs.Type == '+':
			queued = nil
		case args[0] == "EXEC" && len(queued) > 0 && len(x.ours.Items) == len(queued) && len(x.theirs.Items) == len(queued):
			for i, part := range queued {
				exchanges = append(exchanges, exchange{args: part, ours: x.ours.Items[i], theirs: x.theirs.Items[i]})
			}
			x.ours.Items, x.theirs.Items = nil, nil
		}
		exchanges = append(exchanges, x)
	}
	return exchanges
}

func (p *pair) compare(exchanges []exchange) *mismatch {
	for i, x := range exchanges {
		if i > 0 {
			x.witness = exchanges[i-1].theirs
		}
		if p.replies++; !x.agrees() {
			return &mismatch{x.name(), fmt.Sprintf("%s\n  Latchkey: %.1500s\n     Redis: %.1500s", commandLine(x.args), x.ours, x.theirs), x.args}
		}
		if x.theirs.Type != '-' && x.theirs.Text != "QUEUED" {
			p.succeeded[x.name()]++
		}
	}
	return nil
}

func (p *pair) compareEvents(ours, theirs []string) *mismatch {
	for len(ours) > 0 && len(theirs) > 0 && ours[0] == theirs[0] {
		ours, theirs = ours[1:], theirs[1:]
		p.events++
	}
	if len(ours)+len(theirs) == 0 {
		return nil
	}
	const shown = 6
	ours, theirs = ours[:min(shown, len(ours))], theirs[:min(shown, len(theirs))]
	return &mismatch{"events", fmt.Sprintf("from the first event that differs:\n  Latchkey: %s\n     Redis: %s", ours, theirs), nil}
}

func listKeys() (commands [][]string) {
	for db := range limits.Databases {
		commands = append(commands, []string{"SELECT", strconv.Itoa(db)}, []string{"KEYS", "*"})
	}
	return commands
}

// forEachKey returns commands for each key that listKeys has found, in its database.
func forEachKey(listing []exchange, forKey func(key string) move) (commands [][]string) {
	for pair := range slices.Chunk(listing, 2) {
		commands = append(commands, pair[0].args)
		for _, key := range sortedTexts(pair[1].theirs.Items) {
			commands = append(commands, forKey(key)...)
		}
	}
	return commands
}

// readKey reads the whole of a key, in each type that it may have.
func readKey(key string) move {
	return move{
		{"TYPE", key}, {"PEXPIRETIME", key}, {"GET", key}, {"HGETALL", key}, {"HPEXPIRETIME", key, "FIELDS", "8", "a", "b", "c", "d", "e", "aa", "1", "2"},
		{"LRANGE", key, "0", "-1"}, {"SMEMBERS", key},
		{"ZRANGE", key, "0", "-1", "WITHSCORES"}, {"XINFO", "STREAM", key, "FULL", "COUNT", "0"},
	}
}

// trade replaces each server's keys with the other's dumps of them.
func (p *pair) trade(listing []exchange) (restores []exchange) {
	var toOurs, toTheirs [][]string
	for _, x := range p.run(forEachKey(listing, func(key string) move { return move{{"DUMP", key}} })) {
		if x.name() == "select" {
			toOurs, toTheirs = append(toOurs, x.args), append(toTheirs, x.args)
			continue
		}
		toOurs = append(toOurs, []string{"RESTORE", x.args[1], "0", x.theirs.Text, "REPLACE"})
		toTheirs = append(toTheirs, []string{"RESTORE", x.args[1], "0", x.ours.Text, "REPLACE"})
	}
	p.ours.send(toOurs)
	p.theirs.send(toTheirs)
	for _, args := range toOurs {
		restores = append(restores, exchange{args: args, ours: p.ours.client.Receive(), theirs: p.theirs.client.Receive()})
	}
	return restores
}

// shrink drops the moves that a mismatch does not need.
func (p *pair) shrink(e episode, found *mismatch) (episode, *mismatch) {
	// Most need only their own move, or that and the moves that name the same things.
	for _, common := range []int{len(found.args), min(2, len(found.args))} {
		shorter := episode{e.protocol, e.trades, slices.DeleteFunc(slices.Clone(e.moves), func(m move) bool {
			return !slices.ContainsFunc(m, func(args []string) bool { return holdsAll(args, found.args[min(1, common):common]) })
		})}
		if again := p.play(shorter); again != nil && again.subject == found.subject {
			e, found = shorter, again
			break
		}
	}
	for size := len(e.moves) / 2; size > 0; size /= 2 {
		for end := len(e.moves); end > 0; end -= size {
			shorter := episode{e.protocol, e.trades, slices.Concat(e.moves[:max(0, end-size)], e.moves[end:])}
			if again := p.play(shorter); again != nil && again.subject == found.subject {
				e, found = shorter, again
			}
		}
	}
	return e, found
}

func holdsAll(args, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(arg string) bool { return !slices.Contains(args, arg) })
}

// commandLine shows a command as it could be typed into redis-cli.
func commandLine(args []string) string {
	const shown = 40
	words := slices.Clone(args[:min(len(args), shown)])
	for i, word := range words {
		if quoted := strconv.QuoteToASCII(word); word == "" || len(quoted) > len(word)+2 || strings.ContainsAny(word, " '") {
			words[i] = quoted
		}
		if len(words[i]) > 8*shown {
			words[i] = fmt.Sprintf("%.20s...(%d bytes)", words[i], len(word))
		}
	}
	if len(args) > shown {
		words = append(words, fmt.Sprintf("... (%d arguments)", len(args)))
	}
	return strings.Join(words, " ")
}
