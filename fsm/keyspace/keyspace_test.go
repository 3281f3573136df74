package keyspace_test

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

const seed, databases = 7, 2

type place struct {
	db  int
	key string
}

// plainValue is a string, or a hash whose one field has that text.
type plainValue struct {
	text     string
	isHash   bool
	deadline logical.Time
}

func plain(value keyspace.Value) plainValue {
	if hash, isHash := value.Object.(*datastructs.Hash); isHash {
		text, _ := hash.Get("f")
		return plainValue{text, true, value.Deadline}
	}
	return plainValue{value.Text(), false, value.Deadline}
}

// world is a Keyspace beside a model of it, and is also its Observer.
type world struct {
	space *keyspace.Keyspace
	at    logical.Instant
	// live are the keys that commands see. due have expired, and that is yet to be announced.
	live, due map[place]plainValue
	announced []place
}

func newWorld() *world {
	w := &world{at: logical.Instant{Now: 1}, live: map[place]plainValue{}, due: map[place]plainValue{}}
	w.space = keyspace.New(seed, w)
	return w
}

func (w *world) KeyChanged(db int, key string, event keyspace.Event) {
	if event == keyspace.Expired {
		w.announced = append(w.announced, place{db, strings.Clone(key)})
	}
}

func (*world) FieldsExpired(int)          {}
func (*world) DatabaseReplaced(int)       {}
func (*world) Publish(string, string) int { return 0 }
func (*world) Discarded(int, int64)       {}

func (w *world) view(db int) *keyspace.View {
	view := w.space.View(db, &w.at)
	return &view
}

// expect checks that just those of the places that were due have been announced, in order.
func (w *world) expect(t *rapid.T, places ...place) {
	var want []place
	for _, p := range places {
		if _, isDue := w.due[p]; isDue {
			want = append(want, p)
			delete(w.due, p)
		}
	}
	if !slices.Equal(w.announced, want) {
		t.Fatalf("%v were announced as expired, want %v", w.announced, want)
	}
	w.announced = nil
}

func (w *world) check(t *rapid.T) {
	seen, bytes := map[place]plainValue{}, int64(0)
	for db := range databases {
		var keys, expiring int
		w.view(db).Scan(0, 1000, func(key string, value keyspace.Value) {
			seen[place{db, key}] = plain(w.view(db).Get(key))
			bytes += value.Bytes(key)
			if keys++; value.Deadline != logical.Never {
				expiring++
			}
		})
		if gotKeys, gotExpiring := w.view(db).Len(); gotKeys != keys || gotExpiring != expiring {
			t.Fatalf("Len is %d and %d, want %d and %d", gotKeys, gotExpiring, keys, expiring)
		}
		key, found := w.view(db).Random(func(int) int { return 0 })
		if _, isLive := w.live[place{db, key}]; found != (keys > 0) || found != isLive {
			t.Fatalf("Random = %q, %v", key, found)
		}
	}
	if !maps.Equal(seen, w.live) {
		t.Fatalf("the keys are %v, want %v", seen, w.live)
	}
	if len(w.due) == 0 && bytes != w.space.Bytes() {
		t.Fatalf("%d bytes are accounted for, and the keys take %d", w.space.Bytes(), bytes)
	}
	next := logical.Never
	for _, value := range slices.AppendSeq(slices.Collect(maps.Values(w.live)), maps.Values(w.due)) {
		next = logical.Earliest(next, value.deadline)
	}
	if got := w.space.NextDeadline(); got != next {
		t.Fatalf("the next deadline is %d, want %d", got, next)
	}
}

func (w *world) sleep(t *rapid.T) {
	w.at.Now += logical.Time(rapid.IntRange(1, 3).Draw(t, "millis"))
	for p, value := range w.live {
		if value.deadline != logical.Never && value.deadline < w.at.Now {
			w.due[p] = value
			delete(w.live, p)
		}
	}
}

func hashOf(key string) uint32 {
	entry, _, _ := datastructs.NewDict[bool](seed).Put(key, "", false)
	return entry.Hash()
}

func (w *world) sweep(t *rapid.T) {
	limit := rapid.IntRange(0, 3).Draw(t, "limit")
	oldestFirst := slices.SortedFunc(maps.Keys(w.due), func(a, b place) int {
		return cmp.Or(cmp.Compare(w.due[a].deadline, w.due[b].deadline), cmp.Compare(a.db, b.db), cmp.Compare(hashOf(a.key), hashOf(b.key)))
	})
	w.space.Sweep(&w.at, limit)
	w.expect(t, oldestFirst[:min(limit, len(oldestFirst))]...)
}

var (
	places = rapid.Custom(func(t *rapid.T) place {
		return place{rapid.IntRange(0, databases-1).Draw(t, "db"), rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "key")}
	})
	// The long one is kept apart from its key.
	texts = rapid.SampledFrom([]string{"", "short", strings.Repeat("long", 1100)})
)

func (w *world) deadline(t *rapid.T) logical.Time {
	return rapid.SampledFrom([]logical.Time{logical.Never, w.at.Now, w.at.Now + 1, w.at.Now + 5}).Draw(t, "deadline")
}

// write makes one change of any sort to one key.
func (w *world) write(t *rapid.T) {
	p, text := places.Draw(t, "place"), texts.Draw(t, "text")
	view := w.view(p.db)
	old, exists := w.live[p]
	switch rapid.SampledFrom([]string{"put", "append", "set field", "delete field", "deadline", "delete"}).Draw(t, "change") {
	case "put":
		value := keyspace.Text(text)
		value.Deadline = w.deadline(t)
		view.Put(p.key, value, "set")
		w.live[p] = plainValue{text, false, value.Deadline}
	case "append":
		if buffer, ok := keyspace.String.Edit(view, p.key, "append"); ok {
			copy(buffer.Writable(len(old.text), len(old.text)+len(text)), text)
			w.live[p] = plainValue{old.text + text, false, old.deadline}
		}
	case "set field":
		if hash, ok := keyspace.Hash.Edit(view, p.key, "hset"); ok {
			hash.Set("f", text)
			w.live[p] = plainValue{text, true, old.deadline}
		}
	case "delete field":
		if hash, ok := keyspace.Hash.Edit(view, p.key, "hdel"); ok != (old.isHash || !exists) {
			t.Fatalf("Edit of %+v = %v", old, ok)
		} else if ok {
			hash.Delete("f")
			delete(w.live, p)
		}
	case "deadline":
		old.deadline = w.deadline(t)
		if view.SetDeadline(p.key, old.deadline); exists {
			w.live[p] = old
		}
	case "delete":
		if view.Delete(p.key) != exists {
			t.Fatalf("Delete is not %v", exists)
		}
		delete(w.live, p)
	}
	view.Settle()
	w.expect(t, p)
}

func (w *world) transfer(t *rapid.T) {
	from, to := places.Draw(t, "from"), places.Draw(t, "to")
	value, exists := w.live[from]
	switch view := w.view(from.db); {
	case !exists || from == to:
		return
	case from.db == to.db && rapid.Bool().Draw(t, "renames"):
		view.Rename(from.key, to.key)
		delete(w.live, from)
	case from.key == to.key && rapid.Bool().Draw(t, "moves"):
		view.Move(from.key, to.db)
		delete(w.live, from)
	default:
		view.Copy(from.key, to.db, to.key)
	}
	w.live[to] = value
	w.expect(t, to)
}

func decode(d *wire.Decoder, observer keyspace.Observer) *keyspace.Keyspace {
	space := keyspace.New(seed, observer)
	space.Decode(d)
	return space
}

func encode(snapshot *keyspace.Snapshot) []byte {
	var e wire.Encoder
	snapshot.Encode(&e)
	return e.Encoded()
}

func TestKeyspaceAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld()
		frozen := w.space.Snapshot()
		frozenBytes := encode(frozen)
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				for range rapid.IntRange(1, 8).Draw(t, "writes") {
					w.write(t)
				}
			},
			"transfer": w.transfer,
			"sleep":    w.sleep,
			"sweep":    w.sweep,
			"snapshot": func(*rapid.T) {
				frozen = w.space.Snapshot()
				frozenBytes = encode(frozen)
			},
			"restore": func(t *rapid.T) {
				data := encode(w.space.Snapshot())
				d := wire.NewDecoder(data)
				if w.space = decode(d, w); d.Close() != nil || !bytes.Equal(encode(w.space.Snapshot()), data) {
					t.Fatalf("the restored keyspace differs: %v", d.Err())
				}
			},
			"": func(t *rapid.T) {
				if w.check(t); !bytes.Equal(encode(frozen), frozenBytes) {
					t.Fatal("a snapshot has changed")
				}
			},
		})
	})
}

// Between pages the table grows, shrinks, loses keys to expiry, and is replaced by
// a restored copy, as when a client takes its cursor to another node.
func TestAScanMeetsOnceEachKeyThatIsThereThroughout(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w, met := newWorld(), map[string]int{}
		stable := rapid.IntRange(0, 300).Draw(t, "stable")
		for i := range stable {
			w.view(0).Put("stable"+strconv.Itoa(i), keyspace.Text(""), "set")
		}
		for cursor, more := uint64(0), true; more; more = cursor != 0 {
			next := w.view(0).Scan(cursor, rapid.IntRange(20, 200).Draw(t, "count"), func(key string, value keyspace.Value) {
				if met[key]++; met[key] > 1 || w.at.Passed(value.Deadline) {
					t.Fatalf("%s was met again, or after its deadline", key)
				}
			})
			if (next != 0 && next <= cursor) || next >= 1<<53 {
				t.Fatalf("the cursor went from %d to %d", cursor, next)
			}
			cursor = next
			passing := keyspace.Text("")
			passing.Deadline = w.deadline(t)
			for i := range rapid.IntRange(0, 600).Draw(t, "added") {
				w.view(0).Put(strconv.Itoa(i), passing, "set")
			}
			for i := range rapid.IntRange(0, 600).Draw(t, "deleted") {
				w.view(0).Delete(strconv.Itoa(i))
			}
			w.sleep(t)
			w.space.Sweep(&w.at, rapid.IntRange(0, 600).Draw(t, "swept"))
			if rapid.Bool().Draw(t, "restored") {
				w.space = decode(wire.NewDecoder(encode(w.space.Snapshot())), w)
			}
		}
		for i := range stable {
			if key := "stable" + strconv.Itoa(i); met[key] == 0 {
				t.Fatalf("%s was missed", key)
			}
		}
	})
}
