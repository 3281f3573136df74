package datastructs

import (
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

func inScoreOrder(model map[string]float64) []Scored {
	var items []Scored
	for member, score := range model {
		items = append(items, Scored{member, score})
	}
	slices.SortFunc(items, Scored.Compare)
	return items
}

func checkSortedSet(t *rapid.T, z *SortedSet, model map[string]float64) {
	want := inScoreOrder(model)
	for rank, item := range want {
		if score, _ := z.Score(item.Member); score != item.Score || z.At(rank) != item || z.Rank(item) != rank {
			t.Fatalf("%v is not at rank %d", item, rank)
		}
	}
	from := rapid.IntRange(0, len(want)).Draw(t, "from")
	to := rapid.IntRange(from, len(want)).Draw(t, "to")
	backward := slices.Collect(z.Range(from, to, true))
	slices.Reverse(backward)
	if !slices.Equal(backward, want[from:to]) || !slices.Equal(slices.Collect(z.Range(from, to, false)), backward) {
		t.Fatalf("ranks %d to %d differ from the model", from, to)
	}
	var scanned []Scored
	visit := func(item Scored) { scanned = append(scanned, item) }
	for cursor := z.Scan(0, 7, visit); cursor != 0; cursor = z.Scan(cursor, 7, visit) {
	}
	if len(want) > SmallLen {
		slices.SortFunc(scanned, Scored.Compare)
	}
	if !slices.Equal(scanned, want) {
		t.Fatal("a scan differs from the model")
	}
	var e wire.Encoder
	z.Encode(&e)
	d := wire.NewDecoder(e.Encoded())
	decoded := DecodeSortedSet(d, z.seed)
	if err := d.Close(); err != nil || decoded.Bytes() != z.Bytes() || !slices.Equal(slices.Collect(decoded.All()), want) {
		t.Fatalf("the decoded set differs: %v", err)
	}
}

func TestSortedSetAgreesWithAMap(t *testing.T) {
	scores := rapid.OneOf(rapid.Float64(), rapid.SampledFrom([]float64{0, 1, 2, math.Inf(1), math.Inf(-1)}))
	rapid.Check(t, func(t *rapid.T) {
		z, model := NewSortedSet(1), map[string]float64{}
		frozen, frozenModel := z.Clone(), map[string]float64{}
		members := func(t *rapid.T) (names []string) {
			from := rapid.IntRange(0, 200).Draw(t, "from")
			for i := range rapid.IntRange(1, 100).Draw(t, "length") {
				names = append(names, strconv.Itoa(from+i))
			}
			return names
		}
		set := func(t *rapid.T, member string, score float64) {
			old, had := model[member]
			added, changed := z.Set(member, score)
			if added == had || changed != (!had || old != score) || z.TakeChanged() != changed {
				t.Fatalf("Set(%q, %v) = %v, %v after %v, %v", member, score, added, changed, old, had)
			}
			model[member] = score
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": func(t *rapid.T) {
				score := scores.Draw(t, "score")
				for _, member := range members(t) {
					set(t, member, score)
				}
			},
			"set by length": func(t *rapid.T) {
				set(t, strings.Repeat("m", rapid.IntRange(0, packedTextBytes+1).Draw(t, "bytes")), 1)
			},
			"delete": func(t *rapid.T) {
				for _, member := range members(t) {
					if _, had := model[member]; z.Delete(member) != had || z.TakeChanged() != had {
						t.Fatalf("Delete(%q) is not %v", member, had)
					}
					delete(model, member)
				}
			},
			"delete ranks": func(t *rapid.T) {
				from := rapid.IntRange(0, len(model)).Draw(t, "from")
				to := rapid.IntRange(from, len(model)).Draw(t, "to")
				if z.DeleteRanks(from, to); z.TakeChanged() != (from < to) {
					t.Fatal("the change mark is wrong")
				}
				for _, item := range inScoreOrder(model)[from:to] {
					delete(model, item.Member)
				}
			},
			"clone": func(*rapid.T) { frozen, frozenModel = z.Clone(), maps.Clone(model) },
			"swap":  func(*rapid.T) { z, frozen, model, frozenModel = frozen, z, frozenModel, model },
		})
		checkSortedSet(t, z, model)
		checkSortedSet(t, frozen, frozenModel)
	})
}

// checkBytesEstimate fails unless what build keeps alive is near its estimate.
func checkBytesEstimate(t *testing.T, build func() interface{ Bytes() int64 }) {
	liveBytes := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := liveBytes()
	container := build()
	used, estimate := liveBytes()-before, container.Bytes()
	runtime.KeepAlive(container)
	t.Logf("%d bytes used, %d estimated", used, estimate)
	if used > estimate*5/4 || used < estimate*3/4 {
		t.Error("the estimate is off by more than a quarter")
	}
}

func TestSortedSetKnowsItsSize(t *testing.T) {
	checkBytesEstimate(t, func() interface{ Bytes() int64 } {
		z := NewSortedSet(1)
		for i := range 100_000 {
			z.Set("member:"+strconv.Itoa(1e7+i), float64(i))
		}
		return z
	})
}
