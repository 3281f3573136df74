package fault

import (
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/latchkey-kv/latchkey/resp"
)

const (
	feedsTag              = "{feeds}"
	feedStream, fedPrefix = feedsTag + "stream", feedsTag + "fed:"
	longestFedTTL         = time.Second
)

var (
	writtenKeys = []string{fedPrefix + "a", fedPrefix + "b", fedPrefix + "c"}
	fedKeys     = append([]string{attachedKey}, writtenKeys...)
)

// feeds changes some keys, and has readers rebuild them from a feed alone, each through all nodes in turn.
type feeds struct {
	*round
	copies   []*fedCopy
	compared atomic.Int64
}

// fedCopy is what a reader has made of the feed so far.
type fedCopy struct {
	lastID string
	seq    int
	values map[string]string
	// expiring has the keys that may have a TTL. Those vanish a little before their event.
	expiring map[string]bool
}

func newFeeds(r *round) workload { return &feeds{round: r} }

func (f *feeds) start() {
	inspector := f.inspector()
	inspector.retry("FEED.CREATE", feedStream, "PREFIX", fedPrefix, "VALUES")
	inspector.retry("LOCK.BREAK", attachedLock) // its key may be older than the feed
	for _, node := range f.nodes {
		f.repeat(node, patient, 4, f.write)
	}
	for range 2 {
		reader := &fedCopy{lastID: "0-0", values: map[string]string{}, expiring: map[string]bool{}}
		f.copies = append(f.copies, reader)
		f.spawn(func(random *rand.Rand) {
			for f.think(random, 2) {
				c := f.client(oneOf(random, f.nodes...), oneOf(random, patient, hasty))
				f.follow(c, reader)
				f.compare(c, reader, false)
				c.close()
			}
		})
	}
}

func (f *feeds) write(c *conn, random *rand.Rand) {
	key, other, value := oneOf(random, writtenKeys...), oneOf(random, writtenKeys...), strconv.Itoa(random.IntN(1000))
	c.do(oneOf(random,
		[]string{"SET", key, value},
		[]string{"SET", key, value, "PX", millis(anyTTL(random, longestFedTTL))},
		[]string{"MSET", key, value, other, value + "0", feedsTag + "unfed", value},
		[]string{"SETRANGE", key, "1", value},
		[]string{"DEL", key},
		[]string{"EVAL", "redis.pcall('RENAME', KEYS[1], KEYS[2])", "2", key, other},
	)...)
}

func (f *feeds) follow(c *conn, reader *fedCopy) {
	if read := c.do("XREAD", "BLOCK", "100", "STREAMS", feedStream, reader.lastID); read.outcome == answered && !read.Null {
		f.apply(reader, read.Items[0].Items[1].Items)
	}
}

// compare reads the rest of the feed and the keys in one step.
func (f *feeds) compare(c *conn, reader *fedCopy, isSettled bool) {
	both := c.transact([]string{"XRANGE", feedStream, "(" + reader.lastID, "+"}, append([]string{"MGET"}, fedKeys...))
	if both.outcome != answered {
		return
	}
	f.apply(reader, both.Items[0].Items)
	for i, key := range fedKeys {
		actual := both.Items[1].Items[i]
		if mayBeUnswept := actual.Null && reader.expiring[key] && !isSettled; actual.Text != reader.values[key] && !mayBeUnswept {
			f.violated("feeds", "at entry %d the feed makes %s %q, and it is %s", reader.seq, key, reader.values[key], plain(actual))
		}
	}
	f.compared.Add(1)
}

func (f *feeds) apply(reader *fedCopy, entries []resp.Value) {
	for _, entry := range entries {
		fields, pairs := map[string]string{}, entry.Items[1].Items
		for i := 0; i < len(pairs); i += 2 {
			fields[pairs[i].Text] = pairs[i+1].Text
		}
		if seq := number(fields["seq"]); seq != reader.seq+1 {
			f.violated("feeds", "entry %d follows entry %d", seq, reader.seq)
		}
		reader.lastID, reader.seq = entry.Items[0].Text, number(fields["seq"])
		key, event := fields["key"], fields["event"]
		if event != "expire" {
			reader.values[key] = fields["value"]
		}
		if event != "setrange" {
			reader.expiring[key] = event == "expire" || event == "rename_to"
		}
	}
}

func (f *feeds) check() int {
	time.Sleep(3 * longestFedTTL)
	inspector := f.inspector()
	inspector.retry("EXISTS", feedStream) // which takes it to the feed's shard
	for _, reader := range f.copies {
		f.compare(inspector, reader, true)
	}
	return min(int(f.compared.Load()), f.copies[0].seq)
}
