package keyspace

import "github.com/latchkey-kv/latchkey/internal/limits"

// Sampler draws candidates for eviction. It is no part of the replicated state, and what it draws
// differs from node to node. It goes round all keys in the order of their hashes, which is as good
// as chance, leaves no key out for long, and reads memory in sequence. On a shard that order keeps
// the keys of a tag together, so it draws each key at random.
type Sampler struct {
	// Random returns a number from 0 to n-1.
	Random func(n int) int

	cursors [limits.Databases]uint64
}

// Sample looks at about count keys of a scope, from each database in proportion, and appends
// those that may be evicted. It may draw a key twice.
func (p *Sampler) Sample(into []Candidate, s *Keyspace, scope Scope, count int) []Candidate {
	total := s.countIn(scope)
	for index, db := range s.dbs {
		keys := db.countIn(scope)
		if keys == 0 {
			continue
		}
		share := min((keys*count+total-1)/total, keys)
		add := func(c Candidate) {
			if !s.isProtected(index, c.Key) {
				into = append(into, c)
			}
		}
		if scope == AllKeys && !s.isBySlot {
			p.scan(index, db, share, add)
			continue
		}
		for i := range share { // places go with deadlines or with slots, so a run of them would be no sample
			if share < keys {
				i = p.Random(keys)
			}
			if scope == AllKeys {
				add(Candidate{Name: Name{index, db.keys.At(i).Key()}})
				continue
			}
			key, deadline := db.ttls.At(i)
			add(Candidate{Name{index, key}, deadline})
		}
	}
	return into
}

func (p *Sampler) scan(index int, db *database, count int, add func(Candidate)) {
	for count > 0 {
		p.cursors[index] = db.keys.Scan(p.cursors[index], count, func(e entry) {
			count--
			add(Candidate{Name: Name{index, e.Key()}})
		})
	}
}
