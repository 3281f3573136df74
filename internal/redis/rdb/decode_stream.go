package rdb

import (
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// A stream is
//
//	a count, and for each node: its first ID as a string, and a listpack
//	length, last ID, first ID, greatest deleted ID, entries added
//	a count, and for each group:
//	    name, last ID, entries read
//	    a count, and for each pending entry: raw ID, time, deliveries
//	    a count, and for each consumer: name, time seen, time active, raw IDs
//
// A node's listpack is
//
//	live entries, deleted entries, a count and the usual fields, 0
//	for each entry: flags, its ID less the node's, then
//	    its values if it has the usual fields, or else a count, fields and values
//	    and last how many elements it took
const (
	entryDeleted     = 1
	entryUsualFields = 2

	rawIDBytes = 16
	timeBytes  = 8
)

type streamReader struct {
	*Reader
	kind    byte
	visitor contents.Visitor
}

func (r streamReader) read() {
	var entries uint64
	for range r.items() {
		key := r.nested()
		base := key.rawID()
		key.end()
		entries += r.node(base, r.listpack())
	}
	r.require(r.length() == entries)
	counters := contents.Counters{LastID: r.id(), Added: int64(entries)}
	if r.kind >= typeStream2 {
		r.id() // the first entry's
		counters.MaxDeletedID, counters.Added = r.id(), int64(r.length())
	}
	if r.err == nil {
		r.visitor.StreamCounters(counters)
	}
	for range r.items() {
		r.group()
	}
	if r.kind >= typeStream4 {
		r.producers()
	}
}

// node returns how many live entries there were.
func (r streamReader) node(base contents.ID, p *pack) (live uint64) {
	declaredLive, declaredDeleted := uint64(p.nextInt()), uint64(p.nextInt())
	var usual, pairs []string
	for range p.times(uint64(p.nextInt())) {
		usual = append(usual, p.nextText())
	}
	p.require(p.nextInt() == 0)
	var deleted uint64
	for p.hasNext() {
		start := p.count
		flags := p.nextInt()
		id := contents.ID{Millis: base.Millis + uint64(p.nextInt()), Seq: base.Seq + uint64(p.nextInt())}
		pairs = pairs[:0]
		if flags&entryUsualFields != 0 {
			for i := range p.times(uint64(len(usual))) {
				pairs = append(pairs, p.charged(usual[i]), p.nextText())
			}
		} else {
			for range p.times(uint64(p.nextInt())) {
				pairs = append(pairs, p.nextText(), p.nextText())
			}
		}
		elements := int64(p.count - start)
		if !p.require(p.nextInt() == elements && len(pairs) > 0) || flags&entryDeleted != 0 {
			deleted++
			continue
		}
		live++
		r.visitor.StreamEntry(id, pairs)
	}
	p.require(live == declaredLive && deleted == declaredDeleted)
	return live
}

func (r streamReader) group() {
	group := contents.Group{Name: r.Text(), LastID: r.id(), EntriesRead: contents.Unknown}
	if r.kind >= typeStream2 {
		group.EntriesRead = int64(r.length())
	}
	if r.charge(groupBytes) {
		r.visitor.StreamGroup(group)
	}
	unheld := map[contents.ID]delivery{}
	for range r.items() {
		id := r.rawID()
		_, twice := unheld[id]
		if r.require(!twice) && r.charge(2*itemBytes) {
			unheld[id] = delivery{r.time(), int64(r.length())}
		}
	}
	for range r.items() {
		r.consumer(group.Name, unheld)
	}
	if r.kind >= typeStream5 && r.length() > 0 {
		r.fail(Unsupported("pending entries that XNACK has released"))
	}
	r.require(len(unheld) == 0)
}

// groupBytes is about what an empty group takes in memory.
const groupBytes = 512

type delivery struct {
	at    logical.Unix
	count int64
}

// consumer takes the pending entries that it holds out of unheld.
func (r streamReader) consumer(group string, unheld map[contents.ID]delivery) {
	consumer := contents.Consumer{Group: r.charged(group), Name: r.Text(), Seen: r.time()}
	if consumer.Active = consumer.Seen; r.kind >= typeStream3 {
		consumer.Active = r.time()
	}
	if r.err == nil {
		r.visitor.StreamConsumer(consumer)
	}
	for range r.items() {
		id := r.rawID()
		last, found := unheld[id]
		if r.require(found) && r.charge(uint64(len(group)+len(consumer.Name))) {
			delete(unheld, id)
			r.visitor.StreamPending(contents.Pending{
				Group: group, Consumer: consumer.Name, ID: id, Delivered: last.at, Deliveries: last.count,
			})
		}
	}
}

// producers passes over what Redis keeps to recognise a repeated XADD IDMP. That
// option does not exist here, so nothing could ever look at it.
func (r streamReader) producers() {
	r.length() // for how long records are kept
	r.length() // and how many
	for range r.items() {
		r.Text()
		for range r.items() {
			r.Text()
			r.id()
		}
	}
	r.length() // how many were added
	r.length() // and how many repeats were seen
}

func (r *Reader) id() contents.ID { return contents.ID{Millis: r.length(), Seq: r.length()} }

func (r *Reader) rawID() contents.ID {
	return contents.ID{Millis: r.bigEndian(rawIDBytes / 2), Seq: r.bigEndian(rawIDBytes / 2)}
}

func (r *Reader) time() logical.Unix { return logical.Unix(r.littleEndian(timeBytes)) }
