package hll

import (
	"math/rand/v2"
	"strconv"
	"testing"
)

// bytesBuffer is the plainest Buffer.
type bytesBuffer []byte

func (b bytesBuffer) View() string                 { return string(b) }
func (b bytesBuffer) Writable(from, to int) []byte { return b[from:to] }

func randomElements(random *rand.Rand, count int) []string {
	elements := make([]string, count)
	for i := range elements {
		elements[i] = strconv.Itoa(random.Int())
	}
	return elements
}

// randomDense has registers of every rank, as only a forged sketch does.
func randomDense(random *rand.Rand) Sketch {
	data := append([]byte(magic), make([]byte, denseBytes-len(magic))...)
	for index := range RegisterCount {
		setDenseRegister(data, index, uint8(random.IntN(registerMask+1)>>random.IntN(registerBits)))
	}
	return Sketch(data)
}

func TestGroupsAgreeWithSingleRegisters(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	a, b := randomDense(random), randomDense(random)
	var registers Registers
	registers.Merge(a)
	united, _ := b.Absorb(&registers, false, 0)
	registers.Merge(b)
	var histogram [registerMask + 1]int
	for index := range RegisterCount {
		want := max(denseRegister(a, index), denseRegister(b, index))
		if registers.at(index) != want || denseRegister(united, index) != want {
			t.Fatalf("register %d is %d merged and %d absorbed, want %d", index, registers.at(index), denseRegister(united, index), want)
		}
		histogram[want]++
	}
	if got := registers.histogram(); got != histogram || len(united) != denseBytes {
		t.Errorf("got %d bytes with the histogram %v, want %v", len(united), got, histogram)
	}
}

func TestAddingInPlaceAgreesWithAddingToACopy(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 200 {
		sketch, elements := randomDense(random), randomElements(random, 1)
		want, _ := sketch.Add(elements, 0)
		if sketch.IsRaisedBy(elements[0]) != (want != sketch) {
			t.Fatalf("IsRaisedBy(%q) is wrong", elements[0])
		}
		elements = randomElements(random, 200)
		want, _ = sketch.Add(elements, 0)
		buffer := bytesBuffer(sketch)
		AddDense(buffer, elements)
		if Sketch(buffer) != want {
			t.Fatal("the sketches differ")
		}
	}
}

func TestSkippingStopsAtARunBeforeTheOneSought(t *testing.T) {
	random, sketch := rand.New(rand.NewPCG(3, 3)), Empty
	for range 40 {
		sketch, _ = sketch.Add(randomElements(random, 100), sparseBytesMax)
		firsts := map[int]int{}
		for at, first := headerBytes, 0; at < len(sketch); {
			r, end := runAt(sketch, at)
			firsts[at], at, first = first, end, first+r.length
		}
		for range 200 {
			index := random.IntN(RegisterCount)
			at, first := skipRuns([]byte(sketch), index)
			r, _ := runAt(sketch, at)
			if want, isRun := firsts[at]; !isRun || first != want || (at > headerBytes && first+r.length > index) {
				t.Fatalf("for register %d, got register %d at offset %d", index, first, at)
			}
		}
	}
}

func BenchmarkMerge(b *testing.B) {
	var registers Registers
	sketch := randomDense(rand.New(rand.NewPCG(4, 4)))
	for b.Loop() {
		registers.Merge(sketch)
	}
}

func BenchmarkCount(b *testing.B) {
	sketch, _ := Empty.Add(randomElements(rand.New(rand.NewPCG(5, 5)), 100_000), 0)
	for b.Loop() {
		sketch.Count()
	}
}

func BenchmarkAddSparse(b *testing.B) {
	elements := randomElements(rand.New(rand.NewPCG(6, 6)), 1000)
	for b.Loop() {
		Empty.Add(elements, sparseBytesMax)
	}
}
