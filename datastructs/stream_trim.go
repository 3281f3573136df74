package datastructs

import (
	"cmp"
	"strings"
)

// References says what the removal of an entry has to do with the stream's groups.
type References uint8

const (
	// KeepReferences leaves the entry pending wherever it is.
	KeepReferences References = iota
	// DeleteReferences takes it out of each group's pending entries too.
	DeleteReferences
	// SpareReferenced removes only an entry that every group has read and acknowledged.
	SpareReferenced
)

// StreamTrim says which of the oldest entries are to go.
type StreamTrim struct {
	// An entry goes if more than MaxLen remain, or if its ID is less than MinID.
	MaxLen int64
	MinID  StreamID
	// WholeBlocks removes no entry of a block unless it can remove them all. It counts only with KeepReferences.
	WholeBlocks bool
	// Limit, unless it is 0, is the most entries to remove. Trimming stops before a block that would exceed it.
	Limit      int64
	References References
}

// Trim removes the oldest entries. It returns how many, and how many groups and entries it
// has looked at besides.
func (s *Stream) Trim(trim StreamTrim) (removed, visited int) {
	var groups *groupWalk
	if trim.References != KeepReferences {
		groups, trim.WholeBlocks = s.walkGroups(trim.References), false
		visited = s.GroupCount()
	}
	before := s.length
	for rank := 0; rank < s.blocks.Len(); {
		block := s.blocks.At(rank)
		excess := int64(s.length) - trim.MaxLen
		if trim.Limit > 0 && int64(before-s.length)+int64(block.live) > trim.Limit {
			break
		}
		isAllDue := excess >= int64(block.live) || block.last.Before(trim.MinID)
		switch {
		case isAllDue && groups == nil:
			block.live = 0
		case !trim.WholeBlocks:
			block = block.without(func(id StreamID) bool {
				goes := (excess > 0 || id.Before(trim.MinID)) && (groups == nil || groups.giveUp(id))
				if goes {
					excess--
				}
				return goes
			})
		}
		s.shrinkBlock(block)
		if !isAllDue || (groups != nil && groups.spareAllAfter(block.last)) {
			break
		}
		if block.live > 0 {
			rank++
			visited += int(block.live)
		}
	}
	return before - s.length, visited
}

// IsReferenced reports whether some group has yet to read an ID, or to acknowledge it.
func (s *Stream) IsReferenced(id StreamID) bool {
	for _, group := range s.Groups() {
		if _, isPending := group.Pending(id); isPending || group.progress.LastID.Before(id) {
			return true
		}
	}
	return false
}

// DeleteReferences takes an ID out of every group's pending entries.
func (s *Stream) DeleteReferences(id StreamID) {
	for rank := range s.groups.Len() {
		named := s.groups.At(rank)
		if _, isPending := named.group.Pending(id); isPending {
			editor, _ := s.EditGroup(named.name)
			editor.DeletePending(id)
		}
	}
}

// groupWalk goes through the pending entries of all groups at once, in order of ID. A trim
// then need not ask every group about every entry.
type groupWalk struct {
	stream     *Stream
	references References
	// next has each group's first pending entry that the walk has not passed.
	next *Tree[reference]
	// readByAll is the greatest ID that every group has read.
	readByAll StreamID
}

type reference struct {
	id    StreamID
	group string
}

func compareReferences(a, b reference) int {
	return cmp.Or(a.id.Compare(b.id), strings.Compare(a.group, b.group))
}

func (s *Stream) walkGroups(references References) *groupWalk {
	w := &groupWalk{stream: s, references: references, next: NewTree(compareReferences), readByAll: MaxStreamID}
	for name, group := range s.Groups() {
		if group.progress.LastID.Before(w.readByAll) {
			w.readByAll = group.progress.LastID
		}
		w.seek(name, StreamID{})
	}
	return w
}

func (w *groupWalk) seek(group string, from StreamID) {
	for pending := range w.stream.Group(group).PendingFrom(from) {
		w.next.Put(reference{pending.ID, group})
		return
	}
}

// giveUp reports whether an entry may go, and if so deletes the references to it. IDs must come in order.
func (w *groupWalk) giveUp(id StreamID) bool {
	for {
		first, found := w.next.First()
		if !found || id.Before(first.id) {
			return w.references == DeleteReferences || !w.readByAll.Before(id)
		}
		if first.id == id {
			if w.references == SpareReferenced {
				return false
			}
			editor, _ := w.stream.EditGroup(first.group)
			editor.DeletePending(id)
		}
		w.next.Delete(first)
		w.seek(first.group, id)
	}
}

func (w *groupWalk) spareAllAfter(id StreamID) bool {
	return w.references == SpareReferenced && !id.Before(w.readByAll)
}
