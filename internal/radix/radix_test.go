package radix

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func randomNumber(random *rand.Rand, kind int) float64 {
	edges := []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.MaxFloat64, -math.SmallestNonzeroFloat64, 1}
	return [...]float64{
		0, edges[random.IntN(len(edges))], float64(random.IntN(300) - 100), math.Ldexp(random.NormFloat64(), random.IntN(2000)-1000),
	}[kind]
}

func randomText(random *rand.Rand, prefix string) string {
	text := prefix[:len(prefix)-random.IntN(min(len(prefix), 2)+1)]
	for range random.IntN(10) {
		text += []string{"\x00", "a", "\xff"}[random.IntN(3)]
	}
	return text
}

func TestOrderAgreesWithAStableSort(t *testing.T) {
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		count, kind := random.IntN(1<<random.IntN(13)), random.IntN(4)
		prefix := strings.Repeat("\x00", random.IntN(1<<random.IntN(9)))
		order, hasTexts := Order{Descending: random.IntN(2) == 0}, random.IntN(4) > 0
		numbers, texts, want := make([]float64, count), make([]string, count), make([]int, count)
		for i := range count {
			numbers[i], want[i] = randomNumber(random, kind), i
			if hasTexts {
				texts[i] = randomText(random, prefix)
			}
		}
		if kind > 0 {
			order.Number = func(i int) uint64 { return Float(numbers[i]) }
		}
		if hasTexts {
			order.Text = func(i int) string { return texts[i] }
		}
		slices.SortStableFunc(want, func(a, b int) int {
			if order.Descending {
				a, b = b, a
			}
			return cmp.Or(cmp.Compare(numbers[a], numbers[b]), cmp.Compare(texts[a], texts[b]))
		})
		for _, wanted := range []int{count, random.IntN(count + 1)} {
			if !slices.EqualFunc(order.First(wanted, count), want[:wanted], func(item Item, index int) bool { return item.Index == index }) {
				t.Fatalf("seed %d: the first %d of %d items are out of order", seed, wanted, count)
			}
		}
	}
}
