package backup

import "github.com/latchkey-kv/latchkey/internal/contents"

// CountKeys checks the form of a chunk, and returns how many keys begin in it.
func CountKeys(chunk []byte) (int64, error) {
	t := tally{Visitor: contents.Discard}
	err := DecodeChunk(chunk, &t)
	return t.keys, err
}

type tally struct {
	contents.Visitor
	keys int64
}

func (t *tally) Key(key Key) {
	if !key.Continued {
		t.keys++
	}
}

func (*tally) Token(int64)         {}
func (*tally) Script(string, bool) {}
func (*tally) Library(string)      {}
