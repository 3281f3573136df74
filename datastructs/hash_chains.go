package datastructs

import (
	"iter"
	"math/bits"
)

// hashChains is a list of hashes, which finds the places of those that equal another.
//
// It is made for hashes that come in ascending runs, as those of one Dict after another
// do. The first run needs no table, and the others go through the table in order. That
// takes 30% off a union of large sets.
type hashChains struct {
	links []chainLink
	// heads is nil while the hashes ascend. It counts places from 1, and 0 ends a chain.
	heads []uint32
	// isScattered means that hashes have crowded into few chains, so near ones are now kept apart.
	isScattered bool
}

type chainLink struct{ hash, next uint32 }

func (c *hashChains) at(place int) uint32 { return c.links[place].hash }

// placesOf yields the places that have a hash. It must be asked of each hash before it is added.
func (c *hashChains) placesOf(hash uint32) iter.Seq[int] {
	const crowded = 16
	return func(yield func(int) bool) {
		steps := 0
		for at := c.first(hash); at != 0; at = c.links[at-1].next {
			if c.links[at-1].hash == hash && !yield(int(at-1)) {
				break
			}
			steps++
		}
		if steps > crowded && !c.isScattered {
			c.isScattered = true
			c.rebuild()
		}
	}
}

func (c *hashChains) first(hash uint32) uint32 {
	if c.heads == nil {
		if len(c.links) == 0 || hash > c.at(len(c.links)-1) {
			return 0
		}
		c.rebuild()
	}
	return *c.head(hash)
}

func (c *hashChains) add(hash uint32) {
	if len(c.links) == cap(c.links) {
		c.links = append(make([]chainLink, 0, max(2*len(c.links), 8)), c.links...)
		if c.heads != nil {
			c.rebuild()
		}
	}
	c.links = append(c.links, chainLink{hash: hash})
	if c.heads != nil {
		c.link(len(c.links) - 1)
	}
}

func (c *hashChains) head(hash uint32) *uint32 {
	if c.isScattered {
		hash = bits.Reverse32(hash)
	}
	return &c.heads[uint64(hash)*uint64(len(c.heads))>>32]
}

func (c *hashChains) link(place int) {
	head := c.head(c.at(place))
	c.links[place].next, *head = *head, uint32(place+1)
}

func (c *hashChains) rebuild() {
	c.heads = make([]uint32, cap(c.links))
	for place := range c.links {
		c.link(place)
	}
}
