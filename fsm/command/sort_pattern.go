package command

import (
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
)

// keyPattern is a BY or GET of SORT. The element replaces its first star, to name
// a string or, with "->field" at the end, a field of a hash. "#" is the element.
type keyPattern struct {
	prefix, suffix, field string
	hasStar, isElement    bool
}

func parseKeyPattern(text string) keyPattern {
	p := keyPattern{isElement: text == "#"}
	p.prefix, p.suffix, p.hasStar = strings.Cut(text, "*")
	if suffix, field, _ := strings.Cut(p.suffix, "->"); field != "" {
		p.suffix, p.field = suffix, field
	}
	return p
}

// lookup finds nothing in a key of another type.
func (p keyPattern) lookup(keys *keyspace.View, element string) (text string, found bool) {
	if p.isElement {
		return element, true
	}
	if !p.hasStar {
		return "", false
	}
	value := keys.Get(p.prefix + element + p.suffix)
	if p.field == "" {
		return value.Text(), value.Kind == keyspace.String.Kind
	}
	if hash, ok := value.Object.(*datastructs.Hash); ok {
		return hash.Get(p.field)
	}
	return "", false
}
