package datastructs

const (
	// undoBytes is about what a Journal spends on a change, besides the old contents.
	undoBytes = 96
	// pathBytes is about what the nodes from a root to a leaf take.
	pathBytes = 8 << 10
)

// Journal is an undo log. A container that has been given one by Record adds to it
// the inverse of each change, which costs far less than copying the path to that
// change, as a clone would. The zero Journal is empty.
type Journal struct {
	undos Log[undo]
	bytes int64
}

// undo is the inverse of one change. The cheapest changes, to lists and strings, are
// described by the fields, since a closure's allocation costs their scripts 2%.
type undo struct {
	undoer
	at, length int
	text       string
}

type undoer interface{ revert(*undo) }

type undoFunc func()

func (f undoFunc) revert(*undo) { f() }

// Add notes how to take back a change, and how many bytes that keeps in memory.
func (j *Journal) Add(keptBytes int, f func()) {
	j.undos.Add().undoer = undoFunc(f)
	j.bytes += int64(undoBytes + keptBytes)
}

func (j *Journal) add(container undoer, at, length int, text string) {
	u := j.undos.Add()
	u.undoer, u.at, u.length, u.text = container, at, length, text
	j.bytes += int64(undoBytes + len(text))
}

// uncounted makes a change to an index that not every replica has, and so leaves it out of Bytes. j may be nil.
func (j *Journal) uncounted(change func(*Journal)) {
	if j != nil {
		defer func(bytes int64) { j.bytes = bytes }(j.bytes)
	}
	change(j)
}

// Bytes estimates the memory that the journal keeps.
func (j *Journal) Bytes() int64 { return j.bytes }

// Undo takes back every change, newest first, and empties the journal. No container
// may be recording by then. Undoing does not set a container's ChangeMark.
func (j *Journal) Undo() {
	for u := range j.undos.Backward() {
		u.revert(u)
	}
	j.Clear()
}

// Clear empties the journal, and lets the changes stand.
func (j *Journal) Clear() {
	j.undos.Clear()
	j.bytes = 0
}

// putRecorded is Put, with its inverse added to a journal unless that is nil.
func (t *Tree[T]) putRecorded(j *Journal, item T) (old T, replaced bool) {
	old, replaced = t.Put(item)
	switch {
	case j == nil:
	case replaced:
		t.recordPut(j, old)
	default:
		j.Add(0, func() { t.Delete(item) })
	}
	return old, replaced
}

// deleteRecorded is Delete, with its inverse added to a journal unless that is nil.
func (t *Tree[T]) deleteRecorded(j *Journal, key T) (old T, found bool) {
	old, found = t.Delete(key)
	if found && j != nil {
		t.recordPut(j, old)
	}
	return old, found
}

func (t *Tree[T]) recordPut(j *Journal, item T) { j.Add(0, func() { t.Put(item) }) }
