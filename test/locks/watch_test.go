package locks

import (
	"strings"
	"testing"
)

func TestLockWatchGuardsTheNextTransaction(t *testing.T) {
	t.Parallel()
	const ran, refused = "[(integer) 1]", "(nil array)"
	// NAME is the lock, and TOKEN its token. A command that begins with + comes from another connection.
	for scene, outcome := range map[string]string{
		"LOCK.WATCH NAME TOKEN": ran,
		"LOCK.WATCH NAME TOKEN; LOCK.WATCH NAME TOKEN; WATCH NAME":               ran,
		"LOCK.WATCH NAME TOKEN; +LOCK.RENEW NAME a 700000":                       ran,
		"LOCK.WATCH NAME TOKEN; +LOCK.BREAK NAME":                                refused,
		"LOCK.WATCH NAME TOKEN; WATCH NAME; +SET NAME 0":                         refused,
		"LOCK.WATCH NAME TOKEN; LOCK.WATCH NAME-2 TOKEN":                         refused,
		"LOCK.WATCH NAME 1; LOCK.WATCH NAME TOKEN":                               refused,
		"LOCK.WATCH NAME None":                                                   refused,
		"LOCK.WATCH NAME -1":                                                     refused,
		"LOCK.WATCH NAME":                                                        refused,
		"LOCK.WATCH NAME 1; UNWATCH":                                             ran,
		"LOCK.WATCH NAME 1; RESET":                                               ran,
		"LOCK.WATCH NAME 1; MULTI; DISCARD":                                      ran,
		"LOCK.WATCH NAME 1; MULTI; EXEC":                                         ran,
		"LOCK.WATCH NAME TOKEN; MULTI; LOCK.WATCH NAME TOKEN; EXEC":              ran,
		"LOCK.WATCH NAME TOKEN; LOCK.RELEASE NAME a; LOCK.ACQUIRE NAME a 700000": refused,
	} {
		name, conn := t.Name()+strings.ReplaceAll(scene, " ", "_"), shared.Dial(t)
		token := conn.Do("LOCK.ACQUIRE", name, "a", foreverMillis).Text
		for line := range strings.SplitSeq(scene, "; ") {
			line, isOthers := strings.CutPrefix(strings.NewReplacer("NAME", name, "TOKEN", token).Replace(line), "+")
			if isOthers {
				shared.Do(strings.Fields(line)...)
			} else {
				conn.Do(strings.Fields(line)...)
			}
		}
		conn.Do("MULTI")
		conn.Do("INCR", name)
		if got := conn.Do("EXEC").String(); got != outcome || (shared.Do("GET", name).Text == "1") != (outcome == ran) {
			t.Errorf("after %s, EXEC gives %s and the key is %s", scene, got, shared.Do("GET", name))
		}
	}
}

func TestLockWatchGuardsReadsAndCommandsOfTheConnection(t *testing.T) {
	t.Parallel()
	name, conn := t.Name(), shared.Dial(t)
	token := conn.Do("LOCK.ACQUIRE", name, "a", foreverMillis).Text
	for _, outcome := range []string{"[OK, (nil), PONG]", "(nil array)"} {
		conn.Do("LOCK.WATCH", name, token)
		for _, command := range [][]string{{"MULTI"}, {"CLIENT", "SETNAME", "x"}, {"GET", name}, {"PING"}} {
			conn.Do(command...)
		}
		want(t, conn.Do("EXEC"), outcome)
		conn.Do("LOCK.RELEASE", name, "a")
	}
}
