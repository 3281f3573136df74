package rdb

import (
	"cmp"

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
//	    from typeStream5 on, the raw IDs of the released entries
//	from typeStream4 on, the seconds and the number of receipts to keep, then
//	    a count, and for each producer: name, a count, and for each receipt: message, ID
//	    receipts added, duplicates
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

	firstID  contents.ID
	counters contents.Counters
}

func (r *streamReader) read() {
	var entries uint64
	for range r.items() {
		key := r.nested()
		base := key.rawID()
		key.end()
		entries += r.node(base, r.listpack())
	}
	r.require(r.length() == entries)
	r.counters = contents.Counters{LastID: r.id(), Added: int64(entries)}
	if r.kind >= typeStream2 {
		r.id() // the first entry's
		r.counters.MaxDeletedID, r.counters.Added = r.id(), int64(r.length())
	}
	if r.err == nil {
		r.visitor.StreamCounters(r.counters)
	}
	for range r.items() {
		r.group()
	}
	if r.kind >= typeStream4 {
		r.producers()
	}
}

// node returns how many live entries there were.
func (r *streamReader) node(base contents.ID, p *pack) (live uint64) {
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
		r.firstID = cmp.Or(r.firstID, id)
		r.visitor.StreamEntry(id, pairs)
	}
	p.require(live == declaredLive && deleted == declaredDeleted)
	return live
}

func (r *streamReader) group() {
	group := contents.Group{Name: r.Text(), LastID: r.id(), EntriesRead: contents.Unknown}
	if r.kind >= typeStream2 {
		group.EntriesRead = int64(r.length())
	} else if !r.isAtLevel1 {
		group.EntriesRead = r.entriesUpTo(group.LastID)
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
	if r.kind >= typeStream5 {
		r.released(group.Name, unheld)
	}
	r.require(len(unheld) == 0)
}

// entriesUpTo counts the entries that are no later than an ID, if that is at either end. It is for
// typeStream1, which knows of no entries but those that it holds.
func (r *streamReader) entriesUpTo(id contents.ID) int64 {
	switch {
	case r.counters.Added == 0 || id == r.counters.LastID:
		return r.counters.Added
	case id == r.firstID:
		return 1
	case cmp.Or(cmp.Compare(id.Millis, r.firstID.Millis), cmp.Compare(id.Seq, r.firstID.Seq)) < 0:
		return 0
	}
	return contents.Unknown
}

// released takes the pending entries that no consumer holds out of unheld.
func (r *streamReader) released(group string, unheld map[contents.ID]delivery) {
	if r.isAtLevel1 {
		if r.length() > 0 {
			r.fail(Unsupported("pending entries that XNACK has released"))
		}
		return
	}
	for range r.items() {
		id := r.rawID()
		last, found := unheld[id]
		if r.require(found) && r.charge(uint64(len(group))) {
			delete(unheld, id)
			r.visitor.StreamReleased(contents.Released{Group: group, ID: id, Deliveries: last.count})
		}
	}
}

// groupBytes is about what an empty group takes in memory.
const groupBytes = 512

type delivery struct {
	at    logical.Unix
	count int64
}

// consumer takes the pending entries that it holds out of unheld.
func (r *streamReader) consumer(group string, unheld map[contents.ID]delivery) {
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

// producers reads what recognises a repeated XADD IDMP. Level 1 lacks that option, and passes over it.
func (r *streamReader) producers() {
	producers, hasReceipts := contents.Producers{Seconds: int64(r.length()), MaxReceipts: int64(r.length())}, false
	for range r.items() {
		producer := r.Text()
		for range r.items() {
			receipt := contents.Receipt{Producer: producer, Message: r.Text(), ID: r.id()}
			if !r.isAtLevel1 && r.charge(uint64(2*itemBytes+len(producer))) {
				r.visitor.StreamReceipt(receipt)
				hasReceipts = true
			}
		}
	}
	producers.Added, producers.Duplicates = int64(r.length()), int64(r.length())
	if !r.isAtLevel1 && r.err == nil && (hasReceipts || producers != contents.NoProducers) {
		r.visitor.StreamProducers(producers)
	}
}

func (r *Reader) id() contents.ID { return contents.ID{Millis: r.length(), Seq: r.length()} }

func (r *Reader) rawID() contents.ID {
	return contents.ID{Millis: r.bigEndian(rawIDBytes / 2), Seq: r.bigEndian(rawIDBytes / 2)}
}

func (r *Reader) time() logical.Unix { return logical.Unix(r.littleEndian(timeBytes)) }
