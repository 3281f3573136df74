package backup

import (
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// DecodeChunk shows a chunk's records to a visitor. After an error, what the
// visitor has seen means nothing. Like rdb.Decode, it checks only the form.
func DecodeChunk(chunk []byte, v Visitor) error { return DecodeChunkUpTo(LatestVersion, chunk, v) }

// DecodeChunkUpTo is DecodeChunk, but refuses the versions after the given one.
func DecodeChunkUpTo(latest uint64, chunk []byte, v Visitor) error {
	d := wire.NewDecoder(chunk)
	kinds := recordKindsOf[max(d.Version("the backup", latest), Version)]
	const mostRecords = 2 * chunkRecords // each may have a key of its own
	hasKey, last := false, recordEnd
	for records := 0; ; records++ {
		switch kind := d.Below(kinds); {
		case kind == recordEnd:
			return d.Close()
		case records == mostRecords || last == recordLibrary:
			d.Failf("a chunk has too many records")
		case kind >= recordText && !hasKey:
			d.Failf("a value has no key")
		default:
			hasKey, last = hasKey || kind == recordKey || kind == recordSameKey, kind
			decodeRecord(d, kind, v)
		}
	}
}

func decodeRecord(d *wire.Decoder, kind int, v Visitor) {
	id := func() contents.ID { return contents.ID{Millis: d.Uint(), Seq: d.Uint()} }
	time := func() logical.Unix { return logical.Unix(d.Int()) }
	switch kind {
	case recordKey, recordSameKey:
		v.Key(Key{DB: d.Below(limits.Databases), Name: d.Text(), Deadline: time(), Continued: kind == recordSameKey})
	case recordToken:
		v.Token(d.Int())
	case recordScript:
		v.Script(d.Text(), d.Bool())
	case recordLibrary:
		v.Library(d.Text())
	case recordText:
		v.Text(d.Text())
	case recordListElement:
		v.ListElement(d.Text())
	case recordSetMember:
		v.SetMember(d.Text())
	case recordHashField:
		v.HashField(d.Text(), d.Text())
	case recordTimedHashField:
		v.TimedHashField(d.Text(), d.Text(), time())
	case recordScoredMember:
		v.ScoredMember(d.Text(), d.Float())
	case recordStreamEntry:
		v.StreamEntry(id(), decodePairs(d))
	case recordStreamCounters:
		v.StreamCounters(contents.Counters{LastID: id(), MaxDeletedID: id(), Added: d.Int()})
	case recordStreamGroup:
		v.StreamGroup(contents.Group{Name: d.Text(), LastID: id(), EntriesRead: d.Int()})
	case recordStreamConsumer:
		v.StreamConsumer(contents.Consumer{Group: d.Text(), Name: d.Text(), Seen: time(), Active: time()})
	case recordStreamPending:
		v.StreamPending(contents.Pending{Group: d.Text(), Consumer: d.Text(), ID: id(), Delivered: time(), Deliveries: d.Int()})
	case recordStreamReleased:
		v.StreamReleased(contents.Released{Group: d.Text(), ID: id(), Deliveries: d.Int()})
	case recordStreamReceipt:
		v.StreamReceipt(contents.Receipt{Producer: d.Text(), Message: d.Text(), ID: id()})
	case recordStreamProducers:
		v.StreamProducers(contents.DecodeProducers(d))
	}
}

func decodePairs(d *wire.Decoder) (pairs []string) {
	// No entry can have more than RESTORE could give it.
	const mostTexts = limits.UnpackedBytes / 48
	for i := range d.Items() {
		if i == mostTexts {
			d.Failf("an entry of a stream has too many fields")
		}
		pairs = append(pairs, d.Text())
	}
	return pairs
}
