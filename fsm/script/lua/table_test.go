package lua

import (
	"math/rand/v2"
	"strings"
	"testing"
)

// randomKey returns an index, a fraction, or a hashed string with bytes of its own.
func randomKey(random *rand.Rand) Value {
	n := random.IntN(40)
	return [...]Value{Int(n), Number(float64(n) / 4), Key(strings.Repeat("k", n) + string(rune('a'+random.IntN(3))))}[random.IntN(3)]
}

func randomTable(s *State, random *rand.Rand) *Table {
	t := s.NewTable(0, 0)
	for i := range random.IntN(100) {
		s.RawSet(t, randomKey(random), [...]Value{Nil, Int(i), True}[random.IntN(3)])
	}
	return t
}

func stepsOf(s *State, work func()) int64 {
	before := s.left.Steps
	work()
	return before - s.left.Steps
}

func TestNamesAreFoundAsOtherKeysAre(t *testing.T) {
	s, random := NewBuilder(), rand.New(rand.NewPCG(1, 1))
	for range 500 {
		table := randomTable(s, random)
		for range 50 {
			var got, want int
			key := randomKey(random)
			gotSteps, wantSteps := stepsOf(s, func() { got = s.find(table, key) }), stepsOf(s, func() { want, _ = s.search(table, key) })
			if got != want || gotSteps != wantSteps {
				t.Fatalf("found %s at %d in %d steps, want %d in %d", key, got, gotSteps, want, wantSteps)
			}
		}
	}
}

func TestAShortcutChangesNothingButTheTime(t *testing.T) {
	chunk, err := Compile(`local generator, t, seen = ...
		for key, value in generator, t do
			seen[#seen + 1] = key
			if value == true then t[key] = nil elseif value == 20 then t[key] = nil t.new = 1 end
		end`, "=loop")
	if err != nil {
		t.Fatal(err)
	}
	next := func(s *State) {
		key, value := s.Next(s.TableArg(1), s.Arg(2))
		s.Push(key)
		s.Push(value)
	}
	run := func(seed uint64, shortcut Shortcut) (outcome string, steps int64) {
		s := new(State)
		_ = s.Run(Budget{Steps: 1e6, Bytes: 1e6}, func() {
			table, seen := randomTable(s, rand.New(rand.NewPCG(seed, seed))), s.NewTable(0, 0)
			steps = stepsOf(s, func() {
				if thrown := s.Protect(func() { s.Call(s.Load(chunk), s.NewGenerator(next, shortcut), table.Value(), seen.Value()) }); thrown != nil {
					outcome = thrown.Error()
				}
			})
			for _, key := range s.Pairs(seen) {
				outcome += " " + key.String()
			}
		})
		return outcome, steps
	}
	for seed := range uint64(500) {
		got, gotSteps := run(seed, NextPair)
		if want, wantSteps := run(seed, nil); got != want || gotSteps != wantSteps {
			t.Fatalf("seed %d: got %s in %d steps, want %s in %d", seed, got, gotSteps, want, wantSteps)
		}
	}
}
