package usage

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

const second, minute logical.Time = 1000, 60_000

var key = keyspace.Name{DB: 3, Key: "k"}

func newTable(order state.Order, config Config) *Table {
	config.Random = rand.New(rand.NewPCG(1, 0)).Uint64
	t := New(config)
	t.Follow(&fsm.Figures{Eviction: state.Eviction{Policy: state.Policy{Scope: keyspace.AllKeys, Order: order}, LogFactor: 10, DecayMinutes: 1}}, 0)
	return t
}

func expect(t *testing.T, what string, got, want int64) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %d, want %d", what, got, want)
	}
}

func TestIdleTime(t *testing.T) {
	const nearWrap = (1<<24 - 5) * second
	table := newTable(state.LeastRecentlyUsed, Config{})
	table.ResetAll(nearWrap - 100*second)
	expect(t, "that of a key from before the start", table.IdleSeconds(key, nearWrap), 100)
	table.Changed(key, "set", nearWrap)
	expect(t, "that across the wrap", table.IdleSeconds(key, nearWrap+9*second), 9)
	table.Read(key, nearWrap+10*second)
	table.Read(key, nearWrap+2*second)
	expect(t, "that after a read that was overtaken", table.IdleSeconds(key, nearWrap+12*second), 2)
	expect(t, "that by a clock that lags", table.IdleSeconds(key, nearWrap), 0)

	modified := newTable(state.LeastRecentlyModified, Config{})
	modified.Changed(key, "set", second)
	modified.Read(key, 5*second)
	expect(t, "that under LRM", modified.IdleSeconds(key, 6*second), 5)
}

func TestFrequencyRisesByTheLogarithmAndDecays(t *testing.T) {
	table := newTable(state.LeastFrequentlyUsed, Config{})
	table.Changed(key, "set", 0)
	table.Changed(key, "expire", 0)
	expect(t, "that of a new key", table.Frequency(key, 0), firstCount)
	table.Read(key, 0)
	expect(t, "that after a read", table.Frequency(key, 0), firstCount+1)
	for range 100_000 {
		table.Read(key, 0)
	}
	high := table.Frequency(key, 0)
	if high < 125 || high > 170 { // n more steps take 5n² reads
		t.Errorf("that after 100,000 reads is %d", high)
	}
	expect(t, "that after three minutes", table.Frequency(key, 3*minute), high-3)
	expect(t, "that after a day", table.Frequency(key, 1440*minute), 0)
	table.Changed(key, keyspace.Deleted, 0)
	table.Changed(key, "set", 0)
	expect(t, "that of the next key of its name", table.Frequency(key, 0), firstCount)
}

func TestAnotherNodeHearsOnlyOfReadsThatChangeAStamp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		other, sent := newTable(state.LeastRecentlyUsed, Config{}), int64(0)
		table := newTable(state.LeastRecentlyUsed, Config{Broadcast: func(uses peer.Uses) {
			sent += int64(len(uses.Keys))
			other.Merge(uses, minute)
		}})
		go table.Share(t.Context())
		for range 3 {
			table.Read(key, minute)
			time.Sleep(time.Second)
			synctest.Wait()
		}
		expect(t, "the number of uses sent", sent, 1)
		expect(t, "the other's idle time", other.IdleSeconds(key, minute+second), 1)
	})
}

func TestStampsOfKeysThatAreGoneAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		table := newTable(state.LeastRecentlyUsed, Config{Scan: func(int, uint64) ([]string, uint64) { return []string{key.Key}, 0 }})
		go table.Prune(t.Context())
		table.Changed(key, "set", minute)
		for i := range 20_000 {
			table.Read(keyspace.Name{DB: key.DB, Key: strconv.Itoa(i)}, minute)
		}
		synctest.Wait()
		table.Follow(&fsm.Figures{}, minute)
		synctest.Wait()
		expect(t, "the number of stamps", table.database(key.DB).size.Load(), 1)
		expect(t, "the idle time of the key that is left", table.IdleSeconds(key, minute+second), 1)
	})
}
