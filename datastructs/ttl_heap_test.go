package datastructs

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/internal/logical"
)

func TestTTLHeapAgreesWithAMap(t *testing.T) {
	const lastDeadline = 50
	hash := func(key string) uint32 { return uint32(key[len(key)-1]) }
	rapid.Check(t, func(t *rapid.T) {
		var h TTLHeap
		timers, model := map[string]*Timer{}, map[string]logical.Time{}
		eachKey := func(t *rapid.T, do func(i int, key string)) {
			from := rapid.IntRange(0, 2*heapPageLen).Draw(t, "from")
			for i := range rapid.IntRange(1, heapPageLen).Draw(t, "length") {
				do(i, strconv.Itoa(from+i))
			}
		}
		remove := func(_ int, key string) {
			if timers[key] != nil {
				h.Remove(timers[key])
				delete(timers, key)
				delete(model, key)
			}
		}
		sweep := func(t *rapid.T, now logical.Time) {
			due := slices.DeleteFunc(slices.Collect(maps.Keys(model)), func(key string) bool { return model[key] >= now })
			if got := h.CountDue(func(deadline logical.Time) bool { return deadline < now }); got != len(due) {
				t.Fatalf("%d are due, want %d", got, len(due))
			}
			slices.SortFunc(due, func(a, b string) int {
				return cmp.Or(cmp.Compare(model[a], model[b]), cmp.Compare(hash(a), hash(b)), cmp.Compare(a, b))
			})
			var ascending []string
			for key, deadline := range h.Ascend() {
				if deadline >= now {
					break
				}
				ascending = append(ascending, key)
			}
			if !slices.Equal(ascending, due) {
				t.Fatalf("Ascend begins with %q, want %q", ascending, due)
			}
			for i, want := range due {
				if key, deadline := h.First(); key != want || deadline != model[want] {
					t.Fatalf("the first is %q at %d, want %q at %d", key, deadline, want, model[want])
				}
				remove(i, want)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				stride := rapid.IntRange(0, lastDeadline).Draw(t, "stride")
				eachKey(t, func(i int, key string) {
					model[key] = logical.Time(1 + (i+1)*stride%lastDeadline)
					timers[key] = h.Set(timers[key], key, hash(key), model[key])
				})
			},
			"remove": func(t *rapid.T) { eachKey(t, remove) },
			"sweep":  func(t *rapid.T) { sweep(t, logical.Time(rapid.IntRange(0, lastDeadline).Draw(t, "now"))) },
			"": func(t *rapid.T) {
				if h.Len() != len(model) || len(h.pages) > len(model)/heapPageLen+2 {
					t.Fatalf("%d keys in %d pages, want %d keys", h.Len(), len(h.pages), len(model))
				}
			},
		})
		sweep(t, lastDeadline+1)
		if key, deadline := h.First(); deadline != logical.Never {
			t.Fatalf("%q is left", key)
		}
	})
}

func TestTheMeanOfDeadlinesDoesNotOverflow(t *testing.T) {
	var h TTLHeap
	want := func(mean logical.Time) {
		t.Helper()
		if got := h.MeanDeadline(); got != mean {
			t.Errorf("the mean is %d, want %d", got, mean)
		}
	}
	const last = logical.Time(1<<63 - 1)
	a, b, c := h.Set(nil, "a", 0, last), h.Set(nil, "b", 0, last), h.Set(nil, "c", 0, last)
	want(last)
	h.Remove(c)
	a, b = h.Set(a, "a", 0, 10), h.Set(b, "b", 0, 30)
	want(20)
	h.Remove(a)
	h.Set(b, "b", 0, logical.Never)
	want(logical.Never)
}
