package backup

import "github.com/latchkey-kv/latchkey/internal/contents"

// CountKeys checks the form of a chunk, and returns how many keys begin in it.
func CountKeys(chunk []byte) (int64, error) {
	var t tally
	err := DecodeChunk(chunk, &t)
	return t.keys, err
}

type tally struct{ keys int64 }

func (t *tally) Key(key Key) {
	if !key.Continued {
		t.keys++
	}
}

func (*tally) Token(int64)                       {}
func (*tally) Script(string, bool)               {}
func (*tally) Library(string)                    {}
func (*tally) Text(string)                       {}
func (*tally) ListElement(string)                {}
func (*tally) SetMember(string)                  {}
func (*tally) HashField(_, _ string)             {}
func (*tally) ScoredMember(string, float64)      {}
func (*tally) StreamEntry(contents.ID, []string) {}
func (*tally) StreamCounters(contents.Counters)  {}
func (*tally) StreamGroup(contents.Group)        {}
func (*tally) StreamConsumer(contents.Consumer)  {}
func (*tally) StreamPending(contents.Pending)    {}
