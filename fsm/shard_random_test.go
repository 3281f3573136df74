package fsm_test

import (
	"math/rand/v2"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/command/shards"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

func TestWhateverCommandsMakeIsInTheShardsOwnSlotsAndCanMove(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		a := fsmtest.New(t, fsm.NoObserver{})
		b := pair(t, a)
		for _, args := range generate.Fixture(random) {
			a.Do(args...)
		}
		for freeze(a, b, "0", "8191"); shardsOf(a).Outgoing != nil; a.Do(shards.Freeze) {
			a.Do(deliver(a, b)...)
		}
		commands := generate.Generator{Rows: generate.Rows(table), Founded: fsmtest.Epoch}.Focus(random)
		for range 1500 {
			args := commands.Next(random)
			if spec, err := table.Lookup(args); err != "" || spec.Has(command.Admin) {
				continue
			}
			for _, c := range []*fsmtest.Cluster{a, b} {
				c.Sleep(int64(random.IntN(3)))
				c.Do(args...)
				if name, found := strayName(c); found {
					t.Fatalf("seed %d: %q has made %q in another shard's slot", seed, args, name)
				}
			}
		}
		moveAll(a, b)
		a.Check()
		b.Check()
	}
}

// strayName returns a key or a lock that a shard has, but does not serve.
func strayName(c *fsmtest.Cluster) (_ string, found bool) {
	s := c.Machine().State()
	for key := range s.Keys.InSlots(slot.All) {
		if !s.Shards.Serves(slot.Of(key)) {
			return key, true
		}
	}
	for name := range s.Locks.Names("") {
		if !s.Shards.Serves(slot.Of(name)) {
			return name, true
		}
	}
	return "", false
}
