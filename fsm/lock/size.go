package lock

// What a claim and a hold take in the table's trees, beside their texts.
const (
	claimBytes = 320
	holdBytes  = 64
)

// Bytes estimates the memory that the table takes, from its contents alone.
func (t *Table) Bytes() int64 { return t.bytes }

// IsRepeat reports whether a request asks for a place or a hold that its owner has.
func (t *Table) IsRepeat(r Request) bool {
	c := t.claimOf(r.Names[0], r.Owner)
	if c == nil || c.IsWaiting() {
		return c != nil
	}
	_, has := t.holds.Get(hold{c.Token, c.Name, r.Hold})
	return has
}

func (c *Claim) bytes() int64 {
	size := claimBytes + len(c.Name) + len(c.Owner) + len(c.Note)
	if c.IsWaiting() {
		size += len(c.Name) + len(c.wait.hold) + c.wait.origin.bytes()
	}
	return int64(size)
}

func (t *Table) addHold(h hold) (isNew bool) {
	_, known := t.holds.Put(h)
	if !known {
		t.recordHold(h, true)
		t.bytes += int64(holdBytes + len(h.id))
	}
	return !known
}

func (t *Table) removeHold(h hold) (found bool) {
	old, found := t.holds.Delete(h)
	if found {
		t.recordHold(old, false)
		t.bytes -= int64(holdBytes + len(h.id))
	}
	return found
}
