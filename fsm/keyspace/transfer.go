package keyspace

// Rename gives a key that exists another name, whatever that name held.
func (v *View) Rename(key, newKey string) {
	v.transfer(key, v.DB, newKey, "rename_from", "rename_to")
}

// Move takes a key that exists to another database, whatever its name held there.
func (v *View) Move(key string, db int) { v.transfer(key, db, key, "move_from", "move_to") }

// Copy copies a key that exists, in constant time, whatever the new key held.
func (v *View) Copy(key string, db int, newKey string) {
	v.recreate(db, newKey, v.getForWrite(key).Clone())
	v.space.changed(db, newKey, ClassGeneric, "copy_to")
}

// Restore stores a value that came from outside, whatever the key held.
func (v *View) Restore(key string, value Value) {
	if value.Object != nil {
		value.Object.TakeChanged()
	}
	v.recreate(v.DB, key, value)
	v.space.changed(v.DB, key, ClassGeneric, "restore")
}

func (v *View) transfer(key string, db int, newKey string, left, arrived Event) {
	v.recreate(db, newKey, v.getForWrite(key))
	v.space.remove(v.DB, key)
	v.space.changed(v.DB, key, ClassGeneric, left)
	v.space.changed(db, newKey, ClassGeneric, arrived)
}

// recreate stores a value under a key that counts as new, even if it was there.
func (v *View) recreate(db int, key string, value Value) {
	target := v.space.View(db, v.at)
	target.getForWrite(key)
	if old, replaced := target.store(key, &value); replaced {
		v.space.discard(valueOf(old))
	}
	v.space.publish(db, key, ClassNew, created)
}
