package fsm_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

func expectReplies(t *testing.T, c *fsmtest.Cluster, linesAndReplies ...string) {
	t.Helper()
	for i := 0; i < len(linesAndReplies); i += 2 {
		if got := c.Show(strings.Fields(linesAndReplies[i])...); !strings.HasPrefix(got, linesAndReplies[i+1]) {
			t.Errorf("%s gives %s, want %s", linesAndReplies[i], got, linesAndReplies[i+1])
		}
	}
}

func evict(c *fsmtest.Cluster, keys string) {
	var victims fsm.Eviction
	for key := range strings.FieldsSeq(keys) {
		victims = append(victims, fsm.Eviction{{Key: key}}...)
	}
	c.Append(victims)
}

// protectedKeys makes a feed's stream and an attached key, both with TTLs.
func protectedKeys(t *testing.T) *fsmtest.Cluster {
	c := fsmtest.New(t, fsm.NoObserver{})
	token := c.Value("LOCK.ACQUIRE", "lock", "me", "100000").Text
	expectReplies(t, c, "FEED.CREATE feed EVENTS evicted MAXLEN 3", "OK", "EXPIRE feed 50", "(integer) 1",
		"SET attached 1 EX 50", "OK", "LOCK.ATTACH lock "+token+" attached", "(integer) 1")
	return c
}

func TestAnEvictionTakesOnlyWhatThePolicyCovers(t *testing.T) {
	for policy, left := range map[string]string{"noeviction": `["1", "1", "1"]`, "volatile-lru": `["1", "1", (nil)]`, "allkeys-lru": `["1", (nil), (nil)]`} {
		c := protectedKeys(t)
		expectReplies(t, c, "SET lasting 1", "OK", "SET expiring 1 EX 100", "OK", "CONFIG SET maxmemory 1 maxmemory-policy "+policy, "OK")
		evict(c, "missing feed attached lasting expiring")
		expectReplies(t, c, "MGET attached lasting expiring", left, "XLEN feed", fmt.Sprint("(integer) ", strings.Count(left, "nil")),
			"SET more 1", "(error) OOM", "EVAL redis.call('SET','k',1) 0", "(error) OOM")
		c.Check()
	}
}

func TestAnEvictionStopsOnceThereIsRoom(t *testing.T) {
	c, value := fsmtest.New(t, fsm.NoObserver{}), strings.Repeat("v", 1000)
	c.Do("MSET", "a", value, "b", value, "c", value)
	c.Do("CONFIG", "SET", "maxmemory-policy", "allkeys-lfu")
	evict(c, "a b c")
	expectReplies(t, c, "DBSIZE", "(integer) 3", "CONFIG SET maxmemory 2500", "OK")
	evict(c, "b a c")
	expectReplies(t, c, "EXISTS a c", "(integer) 2", "EXISTS b", "(integer) 0")
}

func TestWritesThatOutrunTheLeaderAreNeitherRefusedNorUnbounded(t *testing.T) {
	const limit, valueBytes = limits.MiB, 200 * limits.KiB
	for _, policy := range []string{"allkeys-lru", "volatile-lfu"} {
		c := protectedKeys(t)
		c.Do("CONFIG", "SET", "maxmemory", fmt.Sprint(limit), "maxmemory-policy", policy)
		for i := range 100 {
			c.DB = i % 3
			expectReplies(t, c, fmt.Sprintf("EVAL redis.call('SETRANGE',KEYS[1],%d,1)redis.call('EXPIRE',KEYS[1],%d) 1 k%d", valueBytes, 100+i, i), "(nil)")
			if bytes := c.Machine().Figures().KeyBytes; bytes > limit+limits.Memory(0).EvictionSlack(limit)+limits.KiB {
				t.Fatalf("%s: the keys take %d bytes", policy, bytes)
			}
		}
		c.DB = 0
		expectReplies(t, c, "EXISTS attached feed", "(integer) 2", "XLEN feed", "(integer) 3")
		c.Check()
	}
}

func TestALowerMaxmemoryIsLeftToTheLeader(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	for i := range 20 {
		c.Do("SETRANGE", fmt.Sprint(i), fmt.Sprint(limits.MiB), "1")
	}
	expectReplies(t, c, "CONFIG SET maxmemory 1mb maxmemory-policy allkeys-lru", "OK", "DBSIZE", "(integer) 20",
		"SETRANGE new 500000 1", "(integer) 500001", "DBSIZE", "(integer) 20")
}

func TestNoScriptLearnsHowAKeyIsUsed(t *testing.T) {
	const ask = "EVAL return(redis.call('OBJECT',ARGV[1],'k')) 0 "
	c := fsmtest.New(t, fsm.NoObserver{})
	expectReplies(t, c, "SET k v", "OK", "OBJECT IDLETIME k", "(integer) 0", ask+"IDLETIME", "(error) ERR a script cannot",
		"CONFIG SET maxmemory-policy allkeys-lfu", "OK", ask+"FREQ", "(error) ERR a script cannot", "OBJECT IDLETIME k", "(error) ERR An LFU")
	old := fsmtest.NewAt(t, fsm.NoObserver{}, level.First)
	expectReplies(t, old, "SET k v", "OK", ask+"IDLETIME", "(error) ERR OBJECT IDLETIME is not supported",
		"CONFIG SET maxmemory-policy allkeys-lru", "(error) ERR CONFIG SET failed")
}

// Going through the attached keys again for each victim would take a billion steps here.
func TestOneWriteEvictsManyKeysBehindManyProtectedOnes(t *testing.T) {
	const attached, cached, victims = 20_000, 50_000, 40_000
	c := fsmtest.New(t, fsm.NoObserver{})
	token := c.Value("LOCK.ACQUIRE", "lock", "me", "100000").Text
	c.Do("EVAL", `for i = 1, ARGV[1] do
		redis.call('SET', 'a' .. i, 1, 'EX', 50)
		redis.call('LOCK.ATTACH', 'lock', ARGV[2], 'a' .. i)
	end`, "0", fmt.Sprint(attached), token)
	before := c.Machine().Figures().KeyBytes
	c.Do("EVAL", `for i = 1, ARGV[1] do
		redis.call('SELECT', i % 2)
		redis.call('SET', 'c' .. i, 1, 'EX', 100 + i)
	end`, "0", fmt.Sprint(cached))
	limit := c.Machine().Figures().KeyBytes
	c.Do("CONFIG", "SET", "maxmemory", fmt.Sprint(limit), "maxmemory-policy", "volatile-lru")
	c.Do("SETRANGE", "large", fmt.Sprint(limits.Memory(0).EvictionSlack(limit)+(limit-before)/cached*victims), "1")

	left := c.Machine().State().Keys.Sizes()
	last := attached + cached - left[0].Expiring - left[1].Expiring
	if last < victims*9/10 || last == cached {
		t.Fatalf("%d keys were evicted, want about %d", last, victims)
	}
	for i, exists := range map[int]string{last - 1: "0", last: "0", last + 1: "1", last + 2: "1"} {
		c.DB = i % 2
		expectReplies(t, c, fmt.Sprint("EXISTS c", i), "(integer) "+exists)
	}
}
