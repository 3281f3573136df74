package command_test

import (
	"bufio"
	"flag"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

var comparisonRounds = flag.Int("rounds", 4, "how many seeds the comparisons with Redis go through")

// listener records what a replica publishes and discards.
type listener struct {
	fsm.NoObserver
	events    []string
	discarded int64
}

func (l *listener) Publish(channel, message string) int {
	l.events = append(l.events, channel+" "+message)
	return 0
}

func (l *listener) Discarded(_ int, bytes int64) { l.discarded += bytes }

// comparison sends commands to a state machine and to a real Redis. It is for
// families whose interesting states a generator that knows only syntax seldom reaches.
type comparison struct {
	*rand.Rand
	t       *testing.T
	cluster *fsmtest.Cluster
	redis   *realredis.Conn
	// mask blanks the parts of a reply that are not to be compared.
	mask func(args []string, reply *resp.Value)
}

// compareWithRedis runs a round for each seed, and compares its events too.
func compareWithRedis(t *testing.T, round func(*comparison)) {
	server := realredis.Start8(t)
	for seed := range *comparisonRounds {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			var ours listener
			c := &comparison{Rand: rand.New(rand.NewPCG(uint64(seed), 1)), t: t, cluster: fsmtest.New(t, &ours), redis: server.Dial(t)}
			c.cluster.Protocol = resp.RESP2 + resp.Protocol(seed%2)
			c.redis.Do("HELLO", strconv.Itoa(int(c.cluster.Protocol)))
			c.do("FLUSHALL")
			c.do("CONFIG SET notify-keyspace-events KAn")
			subscriber := server.Dial(t)
			subscriber.Do("PSUBSCRIBE", "*")

			round(c)
			c.cluster.Check()
			c.do("PUBLISH end here")
			for i, want := range ours.events {
				if got := subscriber.Receive().Items; got[2].Text+" "+got[3].Text != want {
					t.Fatalf("after %q, Redis announces %v, not %q", ours.events[max(i-3, 0):i], got[2:], want)
				}
			}
		})
	}
}

// do compares the replies to a command, given as runs of words.
func (c *comparison) do(words ...string) {
	c.t.Helper()
	args := strings.Fields(strings.Join(words, " "))
	reply, _ := c.cluster.Do(args...)
	ours, err := resp.ReadValue(bufio.NewReader(strings.NewReader(reply)))
	if err != nil {
		c.t.Fatalf("%v: %v", args, err)
	}
	theirs := c.redis.Do(args...)
	if c.mask != nil {
		c.mask(args, &ours)
		c.mask(args, &theirs)
	}
	if args[0] != "PUBLISH" && ours.String() != theirs.String() {
		c.t.Fatalf("%s\n        got %s\nRedis gives %s", strings.Join(args, " "), ours, theirs)
	}
}

func (c *comparison) oneOf(choices ...string) string { return choices[c.IntN(len(choices))] }

// some returns each of the options one time in three, in any order.
func (c *comparison) some(options ...string) string {
	options = slices.DeleteFunc(options, func(string) bool { return c.IntN(3) > 0 })
	c.Shuffle(len(options), func(i, j int) { options[i], options[j] = options[j], options[i] })
	return strings.Join(options, " ")
}

func (c *comparison) below(n int) string { return strconv.Itoa(c.IntN(n)) }
