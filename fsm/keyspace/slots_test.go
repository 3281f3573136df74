package keyspace_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

func TestAShardSamplesAndEvictsAcrossItsTags(t *testing.T) {
	const tags, keysEach = 10, 1000
	w := newWorld()
	w.space.OrderBySlot()
	for i := range tags * keysEach {
		w.view(0).Put(fmt.Sprintf("{%d}%d", i%tags, i), keyspace.Text("v"), keyspace.Silent)
	}

	sampler, sampled := keyspace.Sampler{Random: rand.New(rand.NewPCG(1, 0)).IntN}, map[string]bool{}
	for _, c := range sampler.Sample(nil, w.space, keyspace.AllKeys, 200) {
		sampled[slot.Tag(c.Key)] = true
	}
	if len(sampled) != tags {
		t.Errorf("a sample has only the tags %v", sampled)
	}

	w.space.EvictBytes(w.space.Bytes()/tags, keyspace.AllKeys, 1, &w.at)
	left := map[string]int{}
	for key := range w.space.InSlots(slot.All) {
		left[slot.Tag(key)]++
	}
	for tag := range tags {
		if count := left[fmt.Sprint(tag)]; count < keysEach*85/100 || count > keysEach*95/100 {
			t.Errorf("once a tenth is evicted, tag %d has %d of its %d keys", tag, count, keysEach)
		}
	}
}
