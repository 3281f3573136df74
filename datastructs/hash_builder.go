package datastructs

// HashBuilder fills an empty Hash in bulk. The result is what Set would make of the same
// fields in the same order.
type HashBuilder struct {
	hash   *Hash
	fields gathered[arrival]
}

// Builder returns a HashBuilder for a hash that is new. The hash stays empty until Finish.
func (h *Hash) Builder() *HashBuilder {
	return &HashBuilder{hash: h, fields: gathered[arrival]{dict: NewDict[arrival](Seed(h.seed))}}
}

// Add adds a field if it is new, and reports whether it is.
func (b *HashBuilder) Add(field, value string) (added bool) {
	return b.fields.add(field, value, arrival(b.fields.entries.Len()))
}

// Bytes returns what Hash.Bytes would, if the hash were finished now.
func (b *HashBuilder) Bytes() int64 {
	count := b.fields.entries.Len()
	if b.fields.fitsPacked() {
		return packedBytes(count, b.fields.textBytes)
	}
	return b.fields.textBytes + int64(count)*tableEntryBytes
}

// Finish returns the hash. It ends the builder's use.
func (b *HashBuilder) Finish() *Hash {
	h, entries := b.hash, &b.fields.entries
	if b.fields.fitsPacked() {
		h.packed = packPairs(entries.Len(), b.Bytes(), func(i int) (field, value string) { return entries.At(i).Key(), entries.At(i).Text() })
	} else {
		h.table = &hashTable{fields: *b.fields.build(), next: arrival(entries.Len()), textBytes: b.fields.textBytes}
	}
	h.changed = entries.Len() > 0
	return h
}
