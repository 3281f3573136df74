package backups_test

import (
	"encoding/binary"
	"hash/crc64"
	"math"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/rdb"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

type doer func(args ...string) resp.Value

func loadSamples(t testing.TB, do doer) {
	t.Helper()
	for _, args := range fsmtest.Samples() {
		if reply := do(args...); reply.Type == '-' {
			t.Fatalf("%.60q: %s", args, reply)
		}
	}
}

// copyKeys moves every key by DUMP and RESTORE, and checks that it arrived whole.
func copyKeys(t *testing.T, from, to doer) {
	t.Helper()
	keys := from("KEYS", "*").Items
	if len(keys) < 50 {
		t.Fatalf("there are only %d keys", len(keys))
	}
	for _, key := range keys {
		if reply := to("RESTORE", key.Text, "0", from("DUMP", key.Text).Text, "REPLACE"); reply.Text != "OK" {
			t.Errorf("%s: %s", key, reply)
		} else if got, want := fsmtest.Show(to, key.Text), fsmtest.Show(from, key.Text); got != want {
			t.Errorf("%s arrived as\n%.2000s\nnot\n%.2000s", key, got, want)
		}
	}
}

func TestRestoreUndoesDump(t *testing.T) {
	from, to := fsmtest.New(t, fsm.NoObserver{}), fsmtest.New(t, fsm.NoObserver{})
	loadSamples(t, from.Value)
	to.Sleep(5000)
	copyKeys(t, from.Value, to.Value)
	to.Check()
}

func TestPayloadsGoToRedisAndBack(t *testing.T) {
	redis, ours := realredis.Start(t).Dial(t), fsmtest.New(t, fsm.NoObserver{})
	redis.Do("CONFIG", "SET", "sanitize-dump-payload", "yes")
	ours.Sleep(1 << 42) // past Redis's clock, so that none of its times is in the future
	for _, settings := range [][]string{
		{"rdbcompression", "yes"},
		{"rdbcompression", "no", "list-max-listpack-size", "3", "stream-node-max-entries", "0", "stream-node-max-bytes", "0",
			"hash-max-listpack-value", "99999", "set-max-listpack-value", "99999", "zset-max-listpack-value", "99999"},
	} {
		redis.Do("FLUSHALL")
		if reply := redis.Do(append([]string{"CONFIG", "SET"}, settings...)...); reply.Text != "OK" {
			t.Fatal(reply)
		}
		loadSamples(t, redis.Do)
		copyKeys(t, redis.Do, ours.Value)
		ours.Check()
		copyKeys(t, ours.Value, redis.Do)
	}
}

// The payloads are Valkey 9.1's, some with another type or version put in.
func TestADumpIsJudgedByItsTypeFromLevel2(t *testing.T) {
	const (
		wrongVersion = "ERR DUMP payload version or checksum are wrong"
		badData      = "ERR Bad data format"
		noDeadlines  = badData + ": Latchkey does not support deadlines on the fields of a hash"
		hash         = "\x02\x01a\xc0\x01\x01b\xc0\x02"
		timedHash    = "\x02\x01a\xc0\x01\xf4\x04}\xc0\xa2\x01\x00\x00\x01b\xc0\x02\xff\xff\xff\xff\xff\xff\xff\xff"
	)
	seal := func(body string, version uint16) string {
		data := binary.LittleEndian.AppendUint16([]byte(body), version)
		return string(binary.LittleEndian.AppendUint64(data, ^crc64.Update(math.MaxUint64, crc64.MakeTable(0x95ac9329ac4bc9b5), data)))
	}
	// A set whose one member takes 16,383 bytes of a listpack, with that size spelt in two ways.
	set := func(size string) string {
		pack := "\x01\x00\xf0\xfa\x3f\x00\x00" + strings.Repeat("x", 16378) + size + "\xff"
		return seal(string(rdb.AppendText([]byte{20}, string(binary.LittleEndian.AppendUint32(nil, uint32(4+len(pack))))+pack)), 14)
	}
	restore := func(payload string) []string { return []string{"RESTORE", "k", "0", payload} }
	for _, c := range []struct {
		args           []string
		level1, level2 string
	}{
		{restore("\x04" + hash + "P\x00\xd8>\xf3\au\xf5:\xa8"), wrongVersion, "OK"},
		{restore(seal("\x04"+hash, 15)), wrongVersion, "OK"},
		{restore(seal("\x16"+timedHash, 80)), wrongVersion, "OK"},
		{restore(seal("\x18\x01\xd8\xc3,\xbb\x03\x00\x00\x01\x01\x01a\x01b", 12)), noDeadlines, "OK"},
		{restore(seal("\x19\x0a\xc7\xfa\xae\xa2\x01\x00\x00\x0f\x0f\x00\x00\x00\x03\x00\x81f\x02\x81v\x02\x07\x01\xff", 12)), noDeadlines, "OK"},
		{restore(seal("\x1c"+hash, 80)), wrongVersion, badData + ": Latchkey does not know type 28 of Valkey's dump version 80"},
		{restore(seal("\x1c"+hash, 15)), wrongVersion, badData + ": Latchkey does not support arrays"},
		{restore(seal("\x16"+timedHash, 12)), badData, badData + ": Latchkey does not know type 22 of Redis's dump version 12"},
		{restore(seal("\x16"+timedHash, 11)), badData, badData},
		{restore(set("\x00\xff\xff")), "OK", "OK"},
		{restore(set("\x7f\xff")), badData, "OK"},
		{restore(seal("", 80)), wrongVersion, badData},
		{[]string{"FUNCTION", "RESTORE", "P\x00\x92\xb1\x95\xd1\x91-\xc5."}, wrongVersion, "OK"},
	} {
		for l, want := range map[level.Level]string{1: c.level1, 2: c.level2} {
			if got := fsmtest.NewAt(t, fsm.NoObserver{}, l).Value(c.args...).Text; got != want {
				t.Errorf("at level %d, %.80q gave %q, want %q", l, c.args, got, want)
			}
		}
	}
}

func TestLyingPayloadsCostLittle(t *testing.T) {
	const huge = "\x80\x7f\xff\xff\xff"
	cluster := fsmtest.New(t, fsm.NoObserver{})
	for kind := range 32 {
		for _, lie := range []string{huge, "\x81" + strings.Repeat("\xff", 8), "\xc3\x02" + huge + "\x00a", "\x01\x02" + huge, "\xc3\x02\x80\x08\x00\x00\x00\x00a"} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			reply := cluster.Value("RESTORE", "k", "0", rdb.Seal(append([]byte{byte(kind)}, lie...)))
			runtime.ReadMemStats(&after)
			if used := after.TotalAlloc - before.TotalAlloc; !strings.HasPrefix(reply.Text, "ERR Bad data format") || used > limits.MiB {
				t.Errorf("type %d, %q: %s, after allocating %d bytes", kind, lie, reply, used)
			}
		}
	}
}

// FuzzRestore seals its input, or nothing would get past the checksum.
func FuzzRestore(f *testing.F) {
	const footerBytes = 10
	seed := func(payload string) {
		if len(payload) > footerBytes && len(payload) < 1000 {
			f.Add([]byte(payload[:len(payload)-footerBytes]))
		}
	}
	samples := fsmtest.New(f, fsm.NoObserver{})
	loadSamples(f, samples.Value)
	for _, key := range samples.Value("KEYS", "*").Items {
		seed(samples.Value("DUMP", key.Text).Text)
	}
	transcript, err := os.ReadFile("../testdata/dump.txt")
	if err != nil {
		f.Fatal(err)
	}
	for line := range strings.Lines(string(transcript)) {
		if args, _ := resp.SplitInline(strings.TrimSpace(line)); len(args) > 4 && args[1] == "RESTORE" {
			seed(args[4])
		}
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		cluster := fsmtest.New(t, fsm.NoObserver{})
		if cluster.Value("RESTORE", "k", "0", rdb.Seal(body[:len(body):len(body)])).Text != "OK" {
			if cluster.Value("EXISTS", "k").Text != "0" {
				t.Fatal("a refused payload made a key")
			}
			return
		}
		reply := cluster.Value("RESTORE", "again", "0", cluster.Value("DUMP", "k").Text)
		if first, second := fsmtest.Show(cluster.Value, "k"), fsmtest.Show(cluster.Value, "again"); first != second {
			t.Fatalf("%s: %s became %s", reply, first, second)
		}
		cluster.Check()
	})
}
