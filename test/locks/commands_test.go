package locks

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

var foreverMillis = strconv.FormatInt(forever.Milliseconds(), 10)

func TestLockCommandsInATransactionTryOnce(t *testing.T) {
	t.Parallel()
	name, conn := t.Name(), shared.Dial(t)
	token := conn.Do("LOCK.ACQUIRE", name, "a", foreverMillis).Text
	for _, command := range [][]string{
		{"MULTI"},
		{"LOCK.ACQUIRE", name, "b", foreverMillis, "WAIT", foreverMillis},
		{"LOCK.RENEW", name, "a", foreverMillis},
		{"LOCK.GUARD", name, token, "INCR", name},
		{"LOCK.RELEASE", name, "a"},
		{"LOCK.CHECK", name, token},
		{"LOCK.GUARD", name, token, "INCR", name},
		{"LOCK.INFO", name},
	} {
		conn.Do(command...)
	}
	want(t, conn.Do("EXEC"), fmt.Sprintf("[(nil), (integer) %s, (integer) 1, (integer) 1, (integer) 0, "+
		"(error) FENCED token %[1]s does not hold lock '%s', (nil)]", token, name))
}

func TestLockCommandsInAScriptTryOnce(t *testing.T) {
	t.Parallel()
	const script = `
		local name = ARGV[1]
		local token = string.format('%d', redis.call('LOCK.ACQUIRE', name, 'a', 600000))
		return {
			token,
			redis.call('LOCK.ACQUIRE', name, 'b', 600000, 'WAIT', 600000),
			redis.call('LOCK.GUARD', name, token, 'INCR', name),
			redis.call('LOCK.CHECK', name, token),
			redis.call('LOCK.INFO', name)[2],
		}`
	name, conn := t.Name(), shared.Dial(t)
	reply := conn.Do("EVAL", script, "0", name)
	if len(reply.Items) == 0 {
		t.Fatal(reply)
	}
	token := reply.Items[0].Text
	want(t, reply.Items[1:], `[(nil) (integer) 1 (integer) 1 "exclusive"]`)

	guarded := []string{"LOCK.GUARD", name, token, "EVAL", "return {redis.call('INCR', KEYS[1]), redis.call('LOCK.RELEASE', KEYS[1], 'a')}", "1", name}
	want(t, conn.Do(guarded...), "[(integer) 2, (integer) 1]")
	want(t, strings.Fields(conn.Do(guarded...).Text)[0], "FENCED")
}

func TestEachChangeIsPublishedOnEveryNode(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	listener, conn := cluster.Nodes[0].Dial(t), cluster.Nodes[1].Dial(t)
	listener.Do("SUBSCRIBE", "__lock__:job")
	first := conn.Do("LOCK.ACQUIRE", "job", "a", "1").Text
	second := conn.Do("LOCK.ACQUIRE", "job", "b", foreverMillis, "WAIT", foreverMillis).Text
	conn.Do("LOCK.RELEASE", "job", "b")
	third := conn.Do("LOCK.ACQUIRE", "job", "c d", foreverMillis).Text
	conn.Do("LOCK.BREAK", "job")
	for _, event := range []string{
		"granted " + first + " a", "expired " + first + " a",
		"granted " + second + " b", "released " + second + " b",
		"granted " + third + " c d", "broken " + third + " c d",
	} {
		want(t, listener.Receive(), fmt.Sprintf(`["message", "__lock__:job", %q]`, event))
	}
}

func TestLocksAreApartFromKeys(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	conn := node.Dial(t)
	token := conn.Do("LOCK.ACQUIRE", "job", "a", foreverMillis).Text
	conn.Do("DEL", "job")
	conn.Do("FLUSHALL")
	conn.Do("SELECT", "5")
	conn.Do("SET", "k", "v")
	want(t, conn.Do("CONFIG", "SET", "maxmemory", "1"), "OK")
	want(t, conn.Do("LOCK.RENEW", "job", "a", foreverMillis).Text, token)
	want(t, node.InfoInt("locks_held"), "1")
	want(t, conn.Do("LOCK.RELEASE", "job", "a").Text, "1")
}

func TestLockCommandsHaveHints(t *testing.T) {
	t.Parallel()
	docs := shared.Dial(t).Do("COMMAND", "DOCS", "lock.acquire").String()
	for _, word := range []string{"owner", "ttl", "WAIT", "SHARED", "LIMIT", "HOLD", "NOTE"} {
		if !strings.Contains(docs, strconv.Quote(word)) {
			t.Errorf("%s is missing from %s", word, docs)
		}
	}
}
