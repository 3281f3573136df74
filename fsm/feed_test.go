package fsm_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// feedReader keeps a copy of the keys from a feed, and looks at a key only when the feed names it.
type feedReader struct {
	t      *testing.T
	c      *fsmtest.Cluster
	stream string
	lastID string
	seq    int
	copied map[string]string
}

func (r *feedReader) next() (entries []map[string]string) {
	for _, entry := range r.c.Value("XRANGE", r.stream, "("+r.lastID, "+").Items {
		fields, pairs := map[string]string{}, entry.Items[1].Items
		for i := 0; i < len(pairs); i += 2 {
			fields[pairs[i].Text] = pairs[i+1].Text
		}
		if r.lastID, r.seq = entry.Items[0].Text, r.seq+1; fields["seq"] != strconv.Itoa(r.seq) {
			r.t.Fatalf("entry %d is %q", r.seq, fields)
		}
		entries = append(entries, fields)
	}
	return entries
}

// contents leaves out what changes with no event: the deliveries of a stream.
func (r *feedReader) contents(key string) string {
	switch kind := r.c.Value("TYPE", key).Text; kind {
	case "none":
		return ""
	case "string":
		return "string " + r.c.Value("GET", key).Text
	case "stream":
		return r.c.Show("XRANGE", key, "-", "+")
	}
	return r.c.Value("DUMP", key).Text
}

func (r *feedReader) all() map[string]string {
	all := map[string]string{}
	for _, key := range r.c.Value("KEYS", "*").Items {
		if key.Text != r.stream {
			all[key.Text] = r.contents(key.Text)
		}
	}
	return all
}

func (r *feedReader) follow() {
	for _, fields := range r.next() {
		key, event := fields["key"], keyspace.Event(fields["event"])
		value, hasValue := fields["value"]
		switch {
		case event == "flush":
			clear(r.copied)
		case event == "swapdb":
			r.copied = r.all()
		case !slices.Contains(keyspace.KeyEvents, event):
			r.t.Fatalf("EVENTS cannot name %q", event)
		case event.EndsKey():
			delete(r.copied, key)
		case hasValue:
			r.copied[key] = "string " + value
		case event != "expire" && event != "persist":
			r.copied[key] = r.contents(key)
		}
	}
}

func TestAFeedNamesEveryChangeThatAnyCommandMakes(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := fsmtest.New(t, fsm.NoObserver{})
		c.Do("FEED.CREATE", "the feed", "VALUES")
		r := &feedReader{t: t, c: c, stream: "the feed", lastID: "0-0", copied: map[string]string{}}
		for _, args := range generate.Fixture(random) {
			c.Do(args...)
		}
		rows := slices.DeleteFunc(generate.Rows(table), func(row *command.Spec) bool {
			return row.Group == "feed" || row.Has(command.SelectsDB) || (row.Group == "server" && !row.ChangesKeys())
		})
		generator := generate.Generator{Rows: rows, Founded: fsmtest.Epoch}.Focus(random)
		for range 10 {
			var sent []string
			for range 15 {
				if args := generator.Next(random); !strings.HasPrefix(strings.ToUpper(args[0]), "ACL") {
					c.Do(args...)
					sent = append(sent, fmt.Sprintf("%.30q", args))
				}
			}
			c.Sleep(int64(random.IntN(300)))
			c.Append(fsm.Tick{})
			if r.follow(); !maps.Equal(r.copied, r.all()) {
				t.Fatalf("seed %d: the copy differs after\n%s", seed, strings.Join(sent, "\n"))
			}
		}
		c.Check()
	}
}

func TestEachFeedGetsTheKeysOfItsPrefixAndDatabase(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	prefixes := []string{"", "a", "a", "ab", "abc", "ac", "b", "bb"}
	for i, prefix := range prefixes {
		c.DB = 1
		c.Do("FEED.CREATE", fmt.Sprint("feed", i), "PREFIX", prefix)
		c.DB = 2 * (i % 2)
		c.Do("FEED.CREATE", fmt.Sprint("feed", i), "PREFIX", prefix)
	}
	c.DB = 1
	keys := []string{"", "a", "aa", "ab", "abb", "abcd", "abd", "ad", "b", "ba", "bbb", "c"}
	for _, key := range keys {
		c.Do("SET", key, "v")
	}
	for i, prefix := range prefixes {
		var got []string
		for _, fields := range (&feedReader{t: t, c: c, stream: fmt.Sprint("feed", i), lastID: "0-0"}).next() {
			got = append(got, fields["key"])
		}
		if want := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !strings.HasPrefix(key, prefix) }); !slices.Equal(got, want) {
			t.Errorf("the feed of %q has %q, want %q", prefix, got, want)
		}
	}
	for _, f := range c.Machine().State().Keys.Feeds() {
		if f.DB != 1 && f.Seq > 0 {
			t.Errorf("%s of database %d has entries", f.Stream, f.DB)
		}
	}
}

func TestFeedsAreBounded(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	for i := range limits.FeedsOfAKey {
		c.Do("FEED.CREATE", fmt.Sprint("nested", i), "PREFIX", strings.Repeat("n", 1+i))
	}
	if got := c.Show("FEED.CREATE", "outermost"); !strings.Contains(got, "may cover one key") {
		t.Errorf("one more feed of the same keys gives %s", got)
	}
	for i := limits.FeedsOfAKey; i < limits.Feeds; i++ {
		c.Do("FEED.CREATE", fmt.Sprint("apart", i), "PREFIX", fmt.Sprint(i, ":"))
	}
	if got := c.Show("FEED.CREATE", "last", "PREFIX", "z"); !strings.Contains(got, "at most 256 feeds") {
		t.Errorf("one more feed gives %s", got)
	}
	if got := c.Show("DBSIZE"); got != "(integer) 256" {
		t.Errorf("there are %s streams", got)
	}
}

func TestAFeedOutgrowsNoNodeAndKeepsItsLatestEntry(t *testing.T) {
	c := fsmtest.New(t, fsm.NoObserver{})
	c.Append(fsm.MemoryLimits{{Node: "n1", Bytes: limits.LeastMemory}})
	c.Do("FEED.CREATE", "feed", "VALUES")
	c.Do("SET", "a", strings.Repeat("x", limits.FeedValueBytes))
	for range 20 { // RENAME is not refused for lack of memory
		c.Do("RENAME", "a", "b")
		c.Do("RENAME", "b", "a")
	}
	if room := c.Machine().State().Room(); room < -2*limits.FeedValueBytes {
		t.Errorf("the keys are %d bytes past the ceiling", -room)
	}
	if last := c.Value("XREVRANGE", "feed", "+", "-", "COUNT", "1").Items[0].Items[1].Items; last[1].Text != "81" || len(last[7].Text) != limits.FeedValueBytes {
		t.Errorf("the last entry is number %s", last[1].Text)
	}
	c.Do("DEL", "feed")
	c.Do("APPEND", "a", "x")
	if got := c.Show("XRANGE", "feed", "-", "+"); !strings.HasSuffix(got, `["seq", "82", "event", "append", "key", "a"]]]`) {
		t.Errorf("the entry for a value past the limit is %.200s", got)
	}
	c.Check()
}
