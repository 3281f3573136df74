package datastructs

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// checkDequeNode checks the sums and the shape, and counts levels and leaves.
func checkDequeNode(t rapid.TB, n *dequeNode) (height, leaves int) {
	if sums := newDequeNode(n.items, n.children, nil); sums.count != n.count || sums.textBytes != n.textBytes || n.width() > dequeWidth {
		t.Fatalf("a node of width %d claims %d items and %d bytes, but has %d and %d", n.width(), n.count, n.textBytes, sums.count, sums.textBytes)
	}
	if n.children == nil {
		return 1, 1
	}
	for i := range n.children {
		below, childLeaves := checkDequeNode(t, &n.children[i])
		if n.children[i].count == 0 || (i > 0 && below+1 != height) {
			t.Fatalf("child %d is empty, or not as deep as its neighbour", i)
		}
		height, leaves = below+1, leaves+childLeaves
	}
	return height, leaves
}

func checkDeque(t *rapid.T, d *Deque, model []string) {
	checkDequeNode(t, &d.root)
	var got []string
	for i, element := range d.Forward(0) {
		if i != len(got) {
			t.Fatalf("element %d came with index %d", len(got), i)
		}
		got = append(got, element)
	}
	if !slices.Equal(got, model) || d.Len() != len(model) {
		t.Fatalf("the %d elements differ from the model's %d", d.Len(), len(model))
	}
}

func TestDequeAgreesWithASlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		deque, frozen := NewDeque(), NewDeque()
		var model, frozenModel []string
		serial := 0
		position := func(t *rapid.T) int { return rapid.IntRange(0, len(model)).Draw(t, "position") }
		element := func(t *rapid.T) int {
			if len(model) == 0 {
				t.Skip()
			}
			return position(t) % len(model)
		}
		t.Repeat(map[string]func(*rapid.T){
			"insert": func(t *rapid.T) {
				at, run := position(t), make([]string, rapid.SampledFrom([]int{1, 2, 40, 70, 2500}).Draw(t, "length"))
				for i := range run {
					serial++
					run[i] = strconv.Itoa(serial)
					deque.Insert(at+i, run[i])
				}
				model = slices.Insert(model, at, run...)
			},
			"delete": func(t *rapid.T) {
				from := position(t)
				to := rapid.IntRange(from, len(model)).Draw(t, "to")
				deque.Delete(from, to)
				model = slices.Delete(model, from, to)
			},
			"set": func(t *rapid.T) {
				at := element(t)
				model[at] += "!"
				deque.Set(at, model[at])
			},
			"read": func(t *rapid.T) {
				at := element(t)
				if deque.At(at) != model[at] {
					t.Fatalf("At(%d) = %q, want %q", at, deque.At(at), model[at])
				}
				for i, got := range deque.Backward(at) {
					if i != at || got != model[at] {
						t.Fatalf("Backward gave %d, %q; want %d, %q", i, got, at, model[at])
					}
					at--
				}
				if at != -1 {
					t.Fatalf("Backward stopped before %d", at)
				}
			},
			"clone": func(*rapid.T) { frozen, frozenModel = deque.Clone(), slices.Clone(model) },
			"swap":  func(*rapid.T) { deque, frozen, model, frozenModel = frozen, deque, frozenModel, model },
		})
		checkDeque(t, deque, model)
		checkDeque(t, frozen, frozenModel)

		var e wire.Encoder
		deque.Encode(&e)
		decoded := DecodeDeque(wire.NewDecoder(e.Encoded()))
		checkDeque(t, decoded, model)
		if decoded.Bytes() != deque.Bytes() {
			t.Fatalf("%d bytes became %d by decoding", deque.Bytes(), decoded.Bytes())
		}
	})
}

func dequeOf(n int) *Deque {
	d := NewDeque()
	for i := range n {
		d.Insert(i, "element")
	}
	return d
}

func TestDequeShrinksWhenThinnedOut(t *testing.T) {
	const kept, gap = 200, 500
	d := dequeOf(kept * gap)
	for i := range kept {
		for range gap - 1 {
			d.Delete(i+1, i+2)
		}
	}
	if height, leaves := checkDequeNode(t, &d.root); d.Len() != kept || height > 2 || leaves > kept/8 {
		t.Errorf("%d elements are in %d leaves on %d levels", d.Len(), leaves, height)
	}
}

func TestDequeCopiesOnlyAPathAfterAClone(t *testing.T) {
	d := dequeOf(100_000)
	allocations := testing.AllocsPerRun(10, func() {
		clone := d.Clone()
		clone.Insert(0, "first")
		clone.Delete(1000, 99_000)
	})
	if allocations > 30 {
		t.Errorf("two writes to a clone took %v allocations", allocations)
	}
}
