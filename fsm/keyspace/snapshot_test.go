package keyspace_test

import (
	"bytes"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// fillKey gives a key a value of any kind, which is most often small.
func fillKey(v *keyspace.View, key string, random *rand.Rand) {
	kind, length := random.IntN(6), 1+random.IntN(4)
	if random.IntN(100) == 0 {
		length = random.IntN(3000)
	}
	for i := range length {
		text := strings.Repeat(strconv.Itoa(random.Int()), 1+random.IntN(3))
		switch kind {
		case 0:
			v.Put(key, keyspace.Text(strings.Repeat(text, 1+i/10)), "set")
		case 1:
			hash, _ := keyspace.Hash.Edit(v, key, "hset")
			hash.Set(text, key)
		case 2:
			set, _ := keyspace.Set.Edit(v, key, "sadd")
			set.Add(text)
		case 3:
			list, _ := keyspace.List.Edit(v, key, "lpush")
			list.Insert(0, text)
		case 4:
			sorted, _ := keyspace.SortedSet.Edit(v, key, "zadd")
			sorted.Set(text, float64(random.IntN(100)))
		default:
			stream, _ := keyspace.Stream.Edit(v, key, "xadd")
			stream.Append(datastructs.StreamID{Millis: uint64(1 + i)}, []string{key, text})
			if group, isNew := stream.AddGroup(text[:2], datastructs.GroupProgress{}); isNew {
				group.SetConsumer(datastructs.Consumer{Name: text})
			}
		}
	}
	if random.IntN(3) == 0 {
		v.SetDeadline(key, logical.Time(2+random.IntN(50)))
	}
	v.Settle()
}

// A stream's frames are used again, so this fails if any kind of value keeps a part of one.
func TestAKeyspaceComesBackFromAStreamOfManyFrames(t *testing.T) {
	for round := range uint64(3) {
		random, original, loaded := rand.New(rand.NewPCG(round, 0)), newWorld(), newWorld()
		for i := range 4000 {
			fillKey(original.view(random.IntN(databases)), strconv.Itoa(i), random)
		}
		var stream bytes.Buffer
		e := wire.NewStreamEncoder(&stream)
		original.space.Snapshot().Encode(e)
		_ = e.Close() // a buffer takes any write
		d := wire.NewStreamDecoder(&stream)
		loaded.space = decode(d, loaded)
		if err := d.Close(); err != nil {
			t.Fatal(err)
		}
		for sweeps := range 3 {
			if !bytes.Equal(encode(loaded.space.Snapshot()), encode(original.space.Snapshot())) {
				t.Fatalf("round %d: the keyspaces differ after %d sweeps", round, sweeps)
			}
			for _, w := range []*world{original, loaded} {
				w.space.Sweep(&logical.Instant{Now: 100, Committed: 100}, 500)
			}
		}
	}
}
