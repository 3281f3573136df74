package command

import (
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Lookups counts the keys that a command has sought to read and found, and those that it has not found.
type Lookups struct{ Hits, Misses int32 }

// Toucher learns which keys are in use. It follows the rules of an Observer.
type Toucher interface {
	KeyRead(key keyspace.Name, now logical.Time)
}

// Find returns the value at key, of any kind.
func (c *Call) Find(key string) keyspace.Value {
	value := c.Keys.Get(key)
	if !c.Spec.Has(Write) {
		if isNew := c.countLookup(key, value.Exists()); isNew && value.Exists() {
			c.touch(key)
		}
		return value
	}
	if c.Spec.hasSources || c.isGet {
		c.countLookup(key, value.Exists())
	}
	if value.Exists() && len(c.Args) > 1 && key != c.Args[1] { // the change to its first key counts as the use of that
		c.touch(key)
	}
	return value
}

// CountAsGet has the lookups of a write, such as GETEX, count as hits and misses.
func (c *Call) CountAsGet() { c.isGet = true }

// countLookup counts once a key that a handler asks for several times in a row.
func (c *Call) countLookup(key string, isHit bool) (isNew bool) {
	switch {
	case c.Lookups != Lookups{} && key == c.lastSought:
		return false
	case isHit:
		c.Lookups.Hits++
	default:
		c.Lookups.Misses++
	}
	c.lastSought = key
	return true
}

func (c *Call) touch(key string) {
	if c.Toucher != nil && !c.Spec.Has(NoTouch) {
		c.Toucher.KeyRead(keyspace.Name{DB: c.Keys.DB, Key: key}, c.At.Now)
	}
}

// Lookup returns the value at key, which must be missing or of the kind.
func (c *Call) Lookup(key string, kind *keyspace.Kind) keyspace.Value {
	value := c.Find(key)
	if value.Exists() && value.Kind != kind {
		c.Fail(ErrWrongType)
	}
	return value
}

// Text returns the string at key.
func (c *Call) Text(key string) (text string, found bool) {
	value := c.Lookup(key, keyspace.String.Kind)
	return value.Text(), value.Exists()
}

// Read returns the container at key, which must not be changed. A missing key
// reads as an empty container.
func Read[T keyspace.Object](c *Call, kind keyspace.KindOf[T], key string) T {
	if value := c.Lookup(key, kind.Kind); value.Exists() {
		return value.Object.(T)
	}
	return kind.New(&c.Keys)
}

// Edit returns the object at key to be changed, as keyspace.KindOf.Edit does:
// it is the caller's until the next write to any key.
func Edit[T keyspace.Object](c *Call, kind keyspace.KindOf[T], key string, event keyspace.Event) T {
	object, ok := kind.Edit(&c.Keys, key, event)
	if !ok {
		c.Fail(ErrWrongType)
	}
	return object
}
