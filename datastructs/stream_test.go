package datastructs

import (
	"bytes"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

type plainEntry struct {
	id    StreamID
	pairs string // joined by commas
}

func plainEntries(entries iter.Seq[StreamEntry]) (plain []plainEntry) {
	for e := range entries {
		var pairs []string
		for field, value := range e.Fields() {
			pairs = append(pairs, field, value)
		}
		plain = append(plain, plainEntry{e.ID, strings.Join(pairs, ",")})
	}
	return plain
}

func encoded(container interface{ Encode(*wire.Encoder) }) []byte {
	var e wire.Encoder
	container.Encode(&e)
	return e.Encoded()
}

// restored returns a decoded copy, which must have the same size and encoding.
func restored[T interface {
	Encode(*wire.Encoder)
	Bytes() int64
}](t *rapid.T, container T, decode func(*wire.Decoder) T) T {
	data := encoded(container)
	d := wire.NewDecoder(data)
	decoded := decode(d)
	if err := d.Close(); err != nil || decoded.Bytes() != container.Bytes() || !bytes.Equal(encoded(decoded), data) {
		t.Fatalf("the decoded copy differs: %v", err)
	}
	return decoded
}

func TestStreamAgreesWithASlice(t *testing.T) {
	texts := rapid.SampledFrom([]string{"", "a", "b", "\x00", strings.Repeat("long", 100)})
	rapid.Check(t, func(t *rapid.T) {
		s, frozen := NewStream(), NewStream()
		var model, frozenModel []plainEntry
		someID := func(t *rapid.T) StreamID {
			return StreamID{rapid.Uint64Range(0, s.Counters().LastID.Millis+1).Draw(t, "millis"), rapid.Uint64Range(0, 1).Draw(t, "seq")}
		}
		check := func(t *rapid.T) {
			if s.Len() != len(model) || !slices.Equal(plainEntries(s.All()), model) || (len(model) == 0) != (s.Bytes() == 0) {
				t.Fatal("the stream differs from the model")
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				pairs := rapid.SliceOfN(texts, 2, 5).Draw(t, "pairs")
				pairs = pairs[:len(pairs)&^1]
				for range rapid.IntRange(1, 150).Draw(t, "count") {
					id := s.Counters().LastID
					id = StreamID{id.Millis + id.Seq, 1 - id.Seq}
					s.Append(id, pairs)
					model = append(model, plainEntry{id, strings.Join(pairs, ",")})
				}
			},
			"delete": func(t *rapid.T) {
				id, before := someID(t), len(model)
				model = slices.DeleteFunc(model, func(e plainEntry) bool { return e.id == id })
				s.TakeChanged()
				if had := len(model) < before; s.Delete(id) != had || s.TakeChanged() != had {
					t.Fatalf("Delete(%v) is not %v", id, had)
				}
			},
			"trim": func(t *rapid.T) {
				trim := StreamTrim{MaxLen: math.MaxInt64, MinID: someID(t), WholeBlocks: rapid.Bool().Draw(t, "whole")}
				due, _ := slices.BinarySearchFunc(model, trim.MinID, func(e plainEntry, id StreamID) int { return e.id.Compare(id) })
				if rapid.Bool().Draw(t, "by length") {
					trim.MaxLen, trim.MinID = int64(len(model)-due), StreamID{}
				}
				if trim.WholeBlocks {
					if trim.Limit = rapid.Int64Range(0, 300).Draw(t, "limit"); trim.Limit > 0 {
						due = min(due, int(trim.Limit))
					}
				}
				s.TakeChanged()
				removed, _ := s.Trim(trim)
				if removed > due || removed < due-StreamBlockLen || (removed < due && !trim.WholeBlocks) || s.TakeChanged() != (removed > 0) {
					t.Fatalf("%+v removed %d of %d", trim, removed, due)
				}
				model = model[removed:]
			},
			"range": func(t *rapid.T) {
				low, high := someID(t), someID(t)
				want := slices.DeleteFunc(slices.Clone(model), func(e plainEntry) bool { return e.id.Before(low) || high.Before(e.id) })
				backward := plainEntries(s.Descend(low, high))
				if slices.Reverse(backward); !slices.Equal(backward, want) || !slices.Equal(plainEntries(s.Ascend(low, high)), want) {
					t.Fatalf("%v to %v differs from the model", low, high)
				}
			},
			"check":   check,
			"restore": func(t *rapid.T) { s = restored(t, s, DecodeStream) },
			"clone":   func(*rapid.T) { frozen, frozenModel = s.Clone(), slices.Clone(model) },
			"swap":    func(*rapid.T) { s, frozen, model, frozenModel = frozen, s, frozenModel, model },
		})
		check(t)
		s, model = frozen, frozenModel
		check(t)
	})
}

// plainGroup is a model of one group, which may not exist.
type plainGroup struct {
	consumers map[string]Consumer
	pending   map[StreamID]Pending
}

func (m plainGroup) check(t *rapid.T, s *Stream) {
	g := s.Group("g")
	if g == nil {
		if m.consumers != nil || s.Bytes() != 0 {
			t.Fatalf("the group is gone, and %d bytes are left", s.Bytes())
		}
		return
	}
	pending := slices.SortedFunc(maps.Values(m.pending), func(a, b Pending) int { return a.ID.Compare(b.ID) })
	if !slices.Equal(slices.Collect(g.PendingFrom(StreamID{})), pending) || g.PendingCount() != len(pending) {
		t.Fatal("the pending entries differ from the model")
	}
	var consumers []Consumer
	for _, name := range slices.Sorted(maps.Keys(m.consumers)) {
		consumers = append(consumers, m.consumers[name])
		held := slices.DeleteFunc(slices.Clone(pending), func(p Pending) bool { return p.Consumer != name })
		if !slices.Equal(slices.Collect(g.HeldFrom(name, StreamID{})), held) || g.HeldCount(name) != len(held) {
			t.Fatalf("what %q holds differs from the model", name)
		}
	}
	if !slices.Equal(slices.Collect(g.Consumers()), consumers) {
		t.Fatal("the consumers differ from the model")
	}
}

func TestStreamGroupAgreesWithMaps(t *testing.T) {
	names, millis := rapid.SampledFrom([]string{"", "ann", "bob", "cy"}), rapid.Uint64Range(1, 100)
	rapid.Check(t, func(t *rapid.T) {
		s, frozen := NewStream(), NewStream()
		var model, frozenModel plainGroup
		edit := func(t *rapid.T) GroupEditor {
			group, added := s.AddGroup("g", GroupProgress{})
			if added != (model.consumers == nil) {
				t.Fatalf("AddGroup = %v", added)
			} else if added {
				model = plainGroup{map[string]Consumer{}, map[StreamID]Pending{}}
			}
			return group
		}
		t.Repeat(map[string]func(*rapid.T){
			"deliver": func(t *rapid.T) {
				now := logical.Time(rapid.Int64().Draw(t, "now"))
				consumer := Consumer{Name: names.Draw(t, "name"), Seen: now, Active: now - 1, WasActive: now%2 == 0}
				holder := edit(t).SetConsumer(consumer)
				model.consumers[consumer.Name] = consumer
				for i, end := millis.Draw(t, "from"), millis.Draw(t, "to"); i < end; i++ {
					id := StreamID{Millis: i}
					holder.SetPending(id, now, int64(i))
					model.pending[id] = Pending{ID: id, Consumer: consumer.Name, Delivered: now, Deliveries: int64(i)}
				}
			},
			"acknowledge": func(t *rapid.T) {
				group, id := edit(t), StreamID{Millis: millis.Draw(t, "id")}
				if _, had := model.pending[id]; group.DeletePending(id) != had {
					t.Fatalf("DeletePending(%v) is not %v", id, had)
				}
				delete(model.pending, id)
			},
			"delete consumer": func(t *rapid.T) {
				group, name := edit(t), names.Draw(t, "name")
				before := len(model.pending)
				delete(model.consumers, name)
				maps.DeleteFunc(model.pending, func(_ StreamID, p Pending) bool { return p.Consumer == name })
				if held := group.DeleteConsumer(name); held != before-len(model.pending) {
					t.Fatalf("%q held %d", name, held)
				}
			},
			"delete group": func(*rapid.T) { s.DeleteGroup("g"); model = plainGroup{} },
			"restore":      func(t *rapid.T) { s = restored(t, s, DecodeStream) },
			"clone": func(*rapid.T) {
				frozen, frozenModel = s.Clone(), plainGroup{maps.Clone(model.consumers), maps.Clone(model.pending)}
			},
			"swap": func(*rapid.T) { s, frozen, model, frozenModel = frozen, s, frozenModel, model },
			"":     func(t *rapid.T) { model.check(t, s) },
		})
		frozenModel.check(t, frozen)
	})
}

func TestStreamKnowsItsSize(t *testing.T) {
	for _, isPending := range []bool{false, true} {
		checkBytesEstimate(t, func() interface{ Bytes() int64 } {
			s := NewStream()
			group, _ := s.AddGroup("g", GroupProgress{})
			consumer := group.SetConsumer(Consumer{Name: "ann"})
			for i := range 100_000 {
				id := StreamID{Millis: uint64(1 + i)}
				if s.Append(id, []string{"event", "completed", "job", strconv.Itoa(i)}); isPending {
					consumer.SetPending(id, 1, 1)
				}
			}
			return s
		})
	}
}
