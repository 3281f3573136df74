package datastructs

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type treeItem struct{ key, value int }

func compareTreeItems(a, b treeItem) int { return cmp.Compare(a.key, b.key) }

// checkTreeShape returns the height of a node that keeps every invariant.
func checkTreeShape(t *rapid.T, n *treeNode[treeItem], minWidth int) int {
	if n.width() < minWidth || n.width() > treeMaxWidth {
		t.Fatalf("a node is %d wide", n.width())
	}
	if n.children == nil {
		if n.count != len(n.items) || n.count > 0 && n.first != n.items[0] {
			t.Fatalf("a leaf's summary is stale: %+v", n)
		}
		return 1
	}
	if want := branchOf(n.children, nil); n.count != want.count || n.first != want.first {
		t.Fatal("a branch's summary is stale")
	}
	height := checkTreeShape(t, &n.children[0], treeMinWidth)
	for i := range n.children[1:] {
		if checkTreeShape(t, &n.children[i+1], treeMinWidth) != height {
			t.Fatal("leaves lie at different depths")
		}
	}
	return height + 1
}

func checkTree(t *rapid.T, tree *Tree[treeItem], model map[int]int) {
	checkTreeShape(t, &tree.root, 0)
	var want []treeItem
	for rank, key := range slices.Sorted(maps.Keys(model)) {
		item := treeItem{key, model[key]}
		if got, _ := tree.Get(treeItem{key: key}); got != item || tree.At(rank) != item || tree.Rank(item) != rank {
			t.Fatalf("%v is not at rank %d", item, rank)
		}
		want = append(want, item)
	}
	first, hasFirst := tree.First()
	last, hasLast := tree.Last()
	if hasFirst != (want != nil) || hasLast != hasFirst || hasFirst && (first != want[0] || last != want[len(want)-1]) {
		t.Fatalf("the ends are %v and %v", first, last)
	}
	if _, found := tree.Get(treeItem{key: -1}); found || tree.Search(func(treeItem) bool { return false }) != len(want) {
		t.Fatal("found what is not there")
	}
	cut := rapid.IntRange(0, len(want)).Draw(t, "cut")
	below := slices.Collect(tree.Descend(cut - 1))
	slices.Reverse(below)
	if !slices.Equal(below, want[:cut]) || !slices.Equal(slices.Collect(tree.Ascend(cut)), want[cut:]) {
		t.Fatalf("iteration from rank %d differs from the model", cut)
	}
}

func TestTreeAgreesWithAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tree, model := NewTree(compareTreeItems), map[int]int{}
		frozen, frozenModel := tree.Clone(), map[int]int{}
		const keySpace = 4001 // a prime, and enough for three levels
		for range rapid.IntRange(1, 12).Draw(t, "steps") {
			action := rapid.SampledFrom([]string{"put", "delete", "clone", "swap"}).Draw(t, "action")
			switch action {
			case "clone":
				frozen, frozenModel = tree.Clone(), maps.Clone(model)
				continue
			case "swap":
				tree, frozen, model, frozenModel = frozen, tree, frozenModel, model
				continue
			}
			from := rapid.IntRange(0, keySpace).Draw(t, "from")
			stride := rapid.SampledFrom([]int{1, keySpace - 1, 1237}).Draw(t, "stride")
			for i := range rapid.SampledFrom([]int{1, 70, 1000, 3900, keySpace}).Draw(t, "length") {
				item := treeItem{(from + i*stride) % keySpace, from}
				want, had := model[item.key]
				change := tree.Put
				if model[item.key] = item.value; action == "delete" {
					change = tree.Delete
					delete(model, item.key)
				}
				if old, found := change(item); found != had || old.value != want {
					t.Fatalf("%s %v met %v, %v; want %v, %v", action, item, old, found, want, had)
				}
			}
		}
		checkTree(t, tree, model)
		checkTree(t, frozen, frozenModel)
	})
}

func treeSlots[T any](n *treeNode[T]) int {
	slots := cap(n.items)
	for i := range n.children {
		slots += treeSlots(&n.children[i])
	}
	return slots
}

func TestTreeIsCompactInAnyOrderOfInsertion(t *testing.T) {
	const items = 20011
	for _, stride := range []int{1, items - 1, 7919} {
		tree := NewTree(compareTreeItems)
		for i := range items {
			tree.Put(treeItem{key: i * stride % items})
		}
		if slots := treeSlots(&tree.root); slots > items*5/4 {
			t.Errorf("stride %d: %d slots hold %d items", stride, slots, items)
		}
	}
}
