package rdb

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// A node is closed at either of these sizes, which are a stock Redis's.
const (
	nodeEntries = 100
	nodeBytes   = 4096
)

// streamEncoder writes the layout that decode_stream.go describes. The node,
// group and consumer that it was last shown stay open for what follows them.
type streamEncoder struct {
	isStream bool
	length   uint64
	firstID  contents.ID
	counters contents.Counters

	nodes counted
	node  struct {
		base    contents.ID
		usual   []string
		live    int64
		entries packWriter
	}

	groups                   []encodedGroup
	pending, consumers, held counted
	consumerIsOpen           bool

	// A stream with either of these needs typeStream5.
	hasReleased, hasProducers bool
	settings                  contents.Producers
	producers, receipts       counted
	producer                  string
}

// encodedGroup keeps apart what only typeStream5 has.
type encodedGroup struct {
	data     []byte
	released counted
}

// StreamEntry writes the next entry of a stream.
func (e *streamEncoder) StreamEntry(id contents.ID, pairs []string) {
	if e.length++; e.length == 1 {
		e.firstID = id
	}
	node, w := &e.node, &e.node.entries
	if node.live == nodeEntries || len(w.data) >= nodeBytes {
		e.closeNode()
	}
	if node.live++; node.live == 1 {
		node.base, node.usual = id, nil
		for pair := range slices.Chunk(pairs, 2) {
			node.usual = append(node.usual, pair[0])
		}
	}
	start, flags := w.count, int64(0)
	if hasFields(pairs, node.usual) {
		flags = entryUsualFields
	}
	w.integer(flags)
	w.integer(int64(id.Millis - node.base.Millis))
	w.integer(int64(id.Seq - node.base.Seq))
	if flags != entryUsualFields {
		w.integer(int64(len(pairs) / 2))
	}
	for i, text := range pairs {
		if isValue := i%2 == 1; isValue || flags != entryUsualFields {
			w.text(text)
		}
	}
	w.integer(int64(w.count - start))
}

func hasFields(pairs, fields []string) bool {
	same := len(pairs) == 2*len(fields)
	for i := 0; same && i < len(fields); i++ {
		same = pairs[2*i] == fields[i]
	}
	return same
}

// StreamCounters writes a stream's counters.
func (e *streamEncoder) StreamCounters(counters contents.Counters) {
	e.isStream, e.counters = true, counters
}

// StreamGroup writes a group.
func (e *streamEncoder) StreamGroup(group contents.Group) {
	e.closeGroup()
	b := appendID(AppendText(nil, group.Name), group.LastID)
	e.groups = append(e.groups, encodedGroup{data: appendLength(b, uint64(group.EntriesRead))})
}

// StreamConsumer writes a consumer of the last group.
func (e *streamEncoder) StreamConsumer(consumer contents.Consumer) {
	e.closeConsumer()
	b := AppendText(e.consumers.data, consumer.Name)
	e.consumers.add(appendTime(appendTime(b, consumer.Seen), consumer.Active))
	e.consumerIsOpen = true
}

// StreamPending writes a pending entry of the last consumer.
func (e *streamEncoder) StreamPending(pending contents.Pending) {
	e.addPending(&e.held, pending.ID, pending.Delivered, pending.Deliveries)
}

// StreamReleased writes a released entry of the last group.
func (e *streamEncoder) StreamReleased(released contents.Released) {
	if len(e.groups) > 0 {
		e.addPending(&e.groups[len(e.groups)-1].released, released.ID, 0, released.Deliveries)
		e.hasReleased = true
	}
}

func (e *streamEncoder) addPending(ids *counted, id contents.ID, delivered logical.Unix, deliveries int64) {
	e.pending.add(appendLength(appendTime(appendRawID(e.pending.data, id), delivered), uint64(deliveries)))
	ids.add(appendRawID(ids.data, id))
}

// StreamReceipt writes a receipt. Those of one producer must come together.
func (e *streamEncoder) StreamReceipt(receipt contents.Receipt) {
	if receipt.Producer != e.producer {
		e.closeProducer()
	}
	e.producer = receipt.Producer
	e.receipts.add(appendID(AppendText(e.receipts.data, receipt.Message), receipt.ID))
}

// StreamProducers writes a stream's settings for receipts.
func (e *streamEncoder) StreamProducers(producers contents.Producers) {
	e.hasProducers, e.settings = true, producers
}

func (e *streamEncoder) closeProducer() {
	if e.receipts.count > 0 {
		e.producers.add(e.receipts.appendTo(AppendText(e.producers.data, e.producer)))
		e.receipts = counted{}
	}
}

func (e *streamEncoder) closeNode() {
	node := &e.node
	if node.live == 0 {
		return
	}
	head := packWriter{unpadded: node.entries.unpadded}
	head.integer(node.live)
	head.integer(0)
	head.integer(int64(len(node.usual)))
	for _, field := range node.usual {
		head.text(field)
	}
	head.integer(0)
	b := appendRawID(appendLength(e.nodes.data, rawIDBytes), node.base)
	e.nodes.add(appendListpack(b, head, node.entries))
	node.live, node.entries.counted = 0, counted{data: node.entries.data[:0]}
}

func (e *streamEncoder) closeConsumer() {
	if e.consumerIsOpen {
		e.consumers.data = e.held.appendTo(e.consumers.data)
		e.held, e.consumerIsOpen = counted{}, false
	}
}

func (e *streamEncoder) closeGroup() {
	e.closeConsumer()
	if len(e.groups) > 0 {
		group := &e.groups[len(e.groups)-1]
		group.data = e.consumers.appendTo(e.pending.appendTo(group.data))
		e.pending, e.consumers = counted{}, counted{}
	}
}

// hasExtras reports whether the stream has what only Redis 8.8 loads.
func (e *streamEncoder) hasExtras() bool { return e.hasReleased || e.hasProducers }

// streamBody returns the type and the value.
func (e *streamEncoder) streamBody() []byte {
	e.closeNode()
	e.closeGroup()
	b := []byte{typeStream3}
	b = appendLength(e.nodes.appendTo(b), e.length)
	b = appendID(appendID(appendID(b, e.counters.LastID), e.firstID), e.counters.MaxDeletedID)
	b = appendLength(appendLength(b, uint64(e.counters.Added)), uint64(len(e.groups)))
	for _, group := range e.groups {
		b = append(b, group.data...)
		if e.hasExtras() {
			b = group.released.appendTo(b)
		}
	}
	if !e.hasExtras() {
		return b
	}
	b[0] = typeStream5
	e.closeProducer()
	settings := cmp.Or(e.settings, contents.NoProducers)
	b = e.producers.appendTo(appendLength(appendLength(b, uint64(settings.Seconds)), uint64(settings.MaxReceipts)))
	return appendLength(appendLength(b, uint64(settings.Added)), uint64(settings.Duplicates))
}

func appendID(b []byte, id contents.ID) []byte {
	return appendLength(appendLength(b, id.Millis), id.Seq)
}

func appendRawID(b []byte, id contents.ID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(b, id.Millis), id.Seq)
}

func appendTime(b []byte, t logical.Unix) []byte {
	return binary.LittleEndian.AppendUint64(b, uint64(t))
}
