package backups

import (
	"math"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// wholeBuilder is a builder for a value that comes whole, in parts of one kind. It fills
// a collection in bulk, so the value is not ready until finish.
type wholeBuilder struct {
	builder
	list      *datastructs.DequeBuilder
	set       *datastructs.SetBuilder
	hash      *datastructs.HashBuilder
	sortedSet *datastructs.SortedSetBuilder
	timed     []timedField
}

type timedField struct {
	name     string
	deadline logical.Time
}

func (b *wholeBuilder) ListElement(element string) {
	if b.list == nil {
		b.list = building(&b.builder, keyspace.List).Builder()
	}
	b.list.Add(element)
}

func (b *wholeBuilder) SetMember(member string) {
	if b.set == nil {
		b.set = building(&b.builder, keyspace.Set).Builder()
	}
	b.require(b.set.Add(member))
}

func (b *wholeBuilder) HashField(field, value string) {
	if b.hash == nil {
		b.hash = building(&b.builder, keyspace.Hash).Builder()
	}
	b.require(b.hash.Add(field, value))
}

func (b *wholeBuilder) TimedHashField(field, value string, deadline logical.Unix) {
	b.HashField(field, value)
	if deadline != 0 {
		b.timed = append(b.timed, timedField{field, b.c.At.At(deadline)})
	}
}

func (b *wholeBuilder) ScoredMember(member string, score float64) {
	if b.sortedSet == nil {
		b.sortedSet = building(&b.builder, keyspace.SortedSet).Builder()
	}
	b.require(!math.IsNaN(score))
	b.require(b.sortedSet.Add(datastructs.Scored{Member: member, Score: score}))
}

func (b *wholeBuilder) finish() {
	switch {
	case b.list != nil:
		b.list.Finish()
	case b.set != nil:
		b.set.Finish()
	case b.hash != nil:
		hash := b.hash.Finish()
		for _, field := range b.timed {
			hash.SetDeadline(field.name, field.deadline)
		}
		b.c.Spend(len(b.timed) * command.InsertSteps)
	case b.sortedSet != nil:
		b.sortedSet.Finish()
	}
}
