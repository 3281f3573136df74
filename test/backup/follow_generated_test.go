package backup

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

var (
	seedFlag     = flag.Uint64("seed", 1, "the seed of the commands that a followed server gets")
	firstFlag    = flag.Uint64("first", 0, "the first episode of those commands")
	episodesFlag = flag.Int("episodes", 25, "how many episodes of 250 commands each gets")
)

// A server sends its replicas other commands than it was given, so this is about those forms.
func TestLongFollowUnderGeneratedCommands(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for name, p := range map[string]product{"Redis 6": redis6, "Redis 7": redis7, "Redis 8": redis8, "Valkey 9": valkey9} {
		t.Run(name, func(t *testing.T) {
			// It refuses to build a string that is larger than any here, or slow to compare.
			s, cluster := p.start(t, append(promptly, "--proto-max-bulk-len", "1mb", "--hz", "100")...), harness.Start(t, 1)
			rows := slices.DeleteFunc(generate.Rows(fsm.NewTable()), func(row *command.Spec) bool {
				name, _, _ := strings.Cut(row.Name, "|")
				if p == redis6 && strings.EqualFold(name, "XSETID") {
					return true // it can go back behind a deleted entry, which later versions refuse, as the cluster does
				}
				return !row.ChangesKeys() || row.Has(command.Admin|command.Internal) || s.Do("COMMAND", "INFO", name).Items[0].Null
			})
			f, ours := follow(t, cluster, s.url()), cluster.Nodes[0].Dial(t)
			var commands [][]string
			t.Cleanup(func() {
				if t.Failed() {
					t.Logf("the last episode:\n%s", listCommands(commands))
				}
			})
			for episode := *firstFlag; episode < *firstFlag+uint64(*episodesFlag); episode++ {
				commands = planEpisode(generate.Generator{Rows: rows}, rand.New(rand.NewPCG(*seedFlag, episode)))
				play(s, commands)
				f.until(fmt.Sprint("the same keys after episode ", episode), func() error {
					if s.Do("WAIT", "1", "1000").Text != "1" {
						return errors.New("it is behind")
					}
					return compareDatabases(ours, s.Conn, p)
				})
			}
			f.finish()
			s.await(t, "sync_full:1\r", "INFO", "stats")
		})
	}
}

// planEpisode puts a command that may block in a transaction, where it does not.
func planEpisode(g generate.Generator, random *rand.Rand) [][]string {
	commands := slices.Concat([][]string{{"SELECT", "0"}, {"FLUSHALL"}}, generate.Fixture(random))
	g = g.Focus(random)
	for range 250 {
		row := g.Rows[random.IntN(len(g.Rows))]
		if args := g.For(random, row); row.Has(command.Blocking) || random.IntN(10) == 0 {
			commands = append(commands, []string{"MULTI"}, args, g.Next(random), []string{"EXEC"})
		} else {
			commands = append(commands, args)
		}
	}
	return slices.DeleteFunc(slices.DeleteFunc(commands, isOutOfRange), misleadsReplicas)
}

// play reads up to a mark, since Redis 8.8 gives two replies to a SET with GET and a digest of the wrong length.
func play(s *source, commands [][]string) {
	const mark = "end of episode"
	for _, args := range commands {
		s.Send(args...)
	}
	s.Send("ECHO", mark)
	for reply := s.Receive(); reply.Text != mark; {
		reply = s.Receive()
	}
}

func listCommands(commands [][]string) string {
	const shownArgs = 16
	var list strings.Builder
	for _, args := range commands {
		fmt.Fprintf(&list, "%.40q\n", args[:min(len(args), shownArgs)])
	}
	return list.String()
}

// isOutOfRange finds a number that some sources take, and the cluster refuses. The import then fails.
// Redis lets an index or a TTL overflow, and Redis 6 a decrement. Valkey lets a field outlast the year 4000.
func isOutOfRange(args []string) bool {
	const latestFieldSeconds = 1 << 46 / 1000
	name := strings.ToUpper(args[0])
	inMillis := strings.Contains(name, "PEXPIRE") || slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(strings.ToUpper(arg), "PX") })
	isTooLate := func(arg string) bool {
		n, _ := strconv.ParseInt(arg, 10, 64)
		return n/1000 >= latestFieldSeconds/2 || (!inMillis && n >= latestFieldSeconds/2)
	}
	switch {
	case len(args) <= 2:
		return false
	case name[0] == 'H' && strings.Contains(name, "EX"):
		return slices.ContainsFunc(args[2:], isTooLate)
	}
	return (name == "LSET" && len(args[2]) > 9) || ((name == "RESTORE" || name == "DECRBY") && len(args[2]) > 18)
}

// misleadsReplicas finds the commands after which Redis's own replicas may differ from it. 8.8 does not
// pass on a DELREF that finds only references, and it misstates a trim with ~ that minds the groups.
// 6.2.6 creates an empty hash, and tells nobody, before it refuses to add infinity to a field.
func misleadsReplicas(args []string) bool {
	has := func(word string) bool {
		return slices.ContainsFunc(args, func(arg string) bool { return strings.EqualFold(arg, word) })
	}
	return (has("XDELEX") && has("DELREF")) || (has("~") && (has("DELREF") || has("ACKED"))) ||
		(has("HINCRBYFLOAT") && strings.Contains(strings.ToLower(args[len(args)-1]), "inf"))
}

// compareDatabases may find a difference while a short TTL runs out.
func compareDatabases(ours, theirs *realredis.Conn, p product) error {
	for db := range limits.Databases {
		ours.Do("SELECT", strconv.Itoa(db))
		theirs.Do("SELECT", strconv.Itoa(db))
		for _, key := range slices.Concat(ours.Do("KEYS", "*").Items, theirs.Do("KEYS", "*").Items) {
			if a, b := replicated(ours, key.Text, p), replicated(theirs, key.Text, p); a != b {
				return fmt.Errorf("%q in database %d is\n%.3000s\nand not\n%.3000s", key.Text, db, a, b)
			}
		}
	}
	return nil
}

// replicated shows what a source tells its replicas of a key.
func replicated(c *realredis.Conn, key string, p product) string {
	const missing, none, soon = -2, -1, 20_000
	var deadline string
	switch left, _ := strconv.ParseInt(c.Do("PTTL", key).Text, 10, 64); {
	case left == missing:
		return "missing"
	case left == 0:
		return "overdue"
	case left == none:
	case left < soon: // it might vanish between two commands
		return "about to expire"
	case p != redis6:
		deadline = c.Do("PEXPIRETIME", key).Text
	default:
		deadline = "expiring"
	}
	switch c.Do("TYPE", key).Text {
	case "stream":
		return deadline + " " + replicatedStream(c, key, p)
	case "hash":
		deadline += fieldDeadlines(c, key)
	case "zset":
		return deadline + " " + scoresByValue(c, key)
	}
	value := fsmtest.Show(c.Do, key)
	if text, _ := strconv.Unquote(value); strings.HasPrefix(text, "HYLL") && len(text) >= 16 {
		value = strconv.Quote(text[:8] + text[16:]) // without the cached count
	}
	return deadline + " " + value
}

// fieldDeadlines is empty for a server that has no such deadlines.
func fieldDeadlines(c *realredis.Conn, key string) string {
	var timed []string
	for _, field := range c.Do("HKEYS", key).Items {
		c.Send("HPEXPIRETIME", key, "FIELDS", "1", field.Text)
		timed = append(timed, field.Text)
	}
	for i, field := range timed {
		timed[i] = ""
		if reply := c.Receive(); len(reply.Items) == 1 && reply.Items[0].Text != "-1" {
			timed[i] = fmt.Sprintf(" %q ends at %s", field, reply.Items[0].Text)
		}
	}
	slices.Sort(timed)
	return strings.Join(timed, "")
}

// scoresByValue leaves out how a version spells a score, the sign of 0, and the last bits of a distance.
func scoresByValue(c *realredis.Conn, key string) (text string) {
	for pair := range slices.Chunk(c.Do("ZRANGE", key, "0", "-1", "WITHSCORES").Items, 2) {
		score, _ := strconv.ParseFloat(pair[1].Text, 64)
		text += fmt.Sprintf("%s %.12g, ", pair[0], cmp.Or(score, 0))
	}
	return text
}

// replicatedStream leaves out times, and counts of reads and deliveries, which a source changes untold.
func replicatedStream(c *realredis.Conn, key string, p product) string {
	fields := []string{"last-generated-id"}
	if p == redis8 {
		fields = append(fields, "max-deleted-entry-id", "entries-added", "idmp-duration", "idmp-maxsize", "pids-tracked", "iids-tracked")
	}
	text := ""
	for pair := range slices.Chunk(c.Do("XINFO", "STREAM", key).Items, 2) {
		if slices.Contains(fields, pair[0].Text) {
			text += fmt.Sprint(pair)
		}
	}
	text += c.Do("XRANGE", key, "-", "+").String()
	for _, group := range c.Do("XINFO", "GROUPS", key).Items {
		name := group.Items[1].Text
		text += fmt.Sprintf("\ngroup %q at %s:", name, group.Items[7])
		for _, pending := range c.Do("XPENDING", key, name, "-", "+", "1000").Items {
			text += fmt.Sprint(pending.Items[:2])
		}
	}
	return text
}
