package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

// resultKey holds what a heavy command stores, or the value that it changes.
const resultKey = "result"

// stringBytes is the length of a large string, for each element of a collection.
const stringBytes = 160

// heavyValue gives the commands that write the elements of a value from one number up to another.
type heavyValue func(key string, from, to, size int) []command

// heavyValues are by their keys. Two values of one type have half of their members in common.
var heavyValues = map[string]heavyValue{
	"zset":     elementsOf("ZADD", func(i, size int) []string { return []string{scoreOf(i, size), memberName(i)} }),
	"zset2":    elementsOf("ZADD", func(i, size int) []string { return []string{scoreOf(i, size), memberName(i + size/2)} }),
	"lexical":  elementsOf("ZADD", func(i, size int) []string { return []string{"0", memberName(shuffled(i, size))} }),
	"places":   elementsOf("GEOADD", placeOf),
	"set":      elementsOf("SADD", func(i, _ int) []string { return []string{memberName(i)} }),
	"set2":     elementsOf("SADD", func(i, size int) []string { return []string{memberName(i + size/2)} }),
	"hash":     elementsOf("HSET", func(i, _ int) []string { return []string{memberName(i), fmt.Sprint("value-", i)} }),
	"numbers":  elementsOf("RPUSH", func(i, size int) []string { return []string{strconv.Itoa(shuffled(i, size))} }),
	"words":    elementsOf("RPUSH", func(i, size int) []string { return []string{memberName(shuffled(i, size))} }),
	"list":     elementsOf("RPUSH", longListOf),
	"stream":   streamEntries,
	"weights":  weightKeys,
	"string":   randomBytes(1),
	"string2":  randomBytes(2),
	"zeros":    zeroBytes,
	"text":     randomLetters(1),
	"text2":    randomLetters(2),
	"sketches": sketchKeys,
}

func memberName(i int) string { return fmt.Sprintf("member-%08d", i) }

// shuffled maps the numbers below size onto themselves, in no order.
func shuffled(i, size int) int {
	const prime = 2654435761
	return int(int64(i) * prime % int64(size))
}

// scoreOf gives distinct scores below size, of which a quarter are whole.
func scoreOf(i, size int) string {
	rank := shuffled(i, size)
	return strconv.FormatFloat(float64(rank)+float64(rank%4)/10, 'f', -1, 64)
}

// placeOf scatters places over a square of two degrees around 10 E, 50 N.
func placeOf(i, _ int) []string {
	random := rand.New(rand.NewPCG(1, uint64(i)))
	return []string{fmt.Sprintf("%.6f", 9+2*random.Float64()), fmt.Sprintf("%.6f", 49+2*random.Float64()), memberName(i)}
}

// longListOf gives five elements for each of another collection, one of them always the same.
func longListOf(i, _ int) []string {
	return []string{"common", fmt.Sprint("a-", i), fmt.Sprint("b-", i), fmt.Sprint("c-", i), fmt.Sprint("d-", i)}
}

func elementsOf(name string, element func(i, size int) []string) heavyValue {
	return func(key string, from, to, size int) []command {
		add := command{name, key}
		for i := from; i < to; i++ {
			add = append(add, element(i, size)...)
		}
		return []command{add}
	}
}

func streamEntries(key string, from, to, _ int) (commands []command) {
	for i := from; i < to; i++ {
		commands = append(commands, command{"XADD", key, fmt.Sprint(i+1, "-0"), "sensor", memberName(i % 100), "reading", strconv.Itoa(i)})
	}
	return commands
}

// weightKeys are a string key for each element of numbers.
func weightKeys(_ string, from, to, size int) []command {
	mset := command{"MSET"}
	for i := from; i < to; i++ {
		mset = append(mset, fmt.Sprint("weight:", i), strconv.Itoa(shuffled(i, size)))
	}
	return []command{mset}
}

func randomBytes(seed byte) heavyValue {
	return func(key string, from, to, _ int) []command {
		piece := make([]byte, (to-from)*stringBytes)
		_, _ = rand.NewChaCha8([32]byte{seed, byte(from), byte(from >> 8), byte(from >> 16)}).Read(piece) // it never fails
		return []command{{"APPEND", key, string(piece)}}
	}
}

// zeroBytes is a large string with only its last bit set.
func zeroBytes(key string, _, to, size int) []command {
	bit := "0"
	if to == size {
		bit = "1"
	}
	return []command{{"SETBIT", key, strconv.Itoa(8*to*stringBytes - 1), bit}}
}

// randomLetters has a letter for each 100 elements.
func randomLetters(seed uint64) heavyValue {
	return func(key string, from, to, _ int) []command {
		random := rand.New(rand.NewPCG(seed, uint64(from)))
		piece := make([]byte, (to-from)/100)
		for i := range piece {
			piece[i] = "acgt"[random.IntN(4)]
		}
		return []command{{"APPEND", key, string(piece)}}
	}
}

// elementsPerSketch is how many elements of a collection one dense HyperLogLog stands for.
const elementsPerSketch = 1000

func sketchName(i int) string { return fmt.Sprint("sketch:", i) }

func sketchKeys(_ string, from, to, _ int) (commands []command) {
	const distinct = 4000 // enough to make a sketch dense
	for sketch := from / elementsPerSketch; sketch < to/elementsPerSketch; sketch++ {
		add := command{"PFADD", sketchName(sketch)}
		for i := range distinct {
			add = append(add, strconv.Itoa(sketch*distinct+i))
		}
		commands = append(commands, add)
	}
	return commands
}
