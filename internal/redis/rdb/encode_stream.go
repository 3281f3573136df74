package rdb

import (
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

	groups, pending, consumers, held counted
	groupIsOpen, consumerIsOpen      bool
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
	b := appendID(AppendText(e.groups.data, group.Name), group.LastID)
	e.groups.add(appendLength(b, uint64(group.EntriesRead)))
	e.groupIsOpen = true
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
	b := appendTime(appendRawID(e.pending.data, pending.ID), pending.Delivered)
	e.pending.add(appendLength(b, uint64(pending.Deliveries)))
	e.held.add(appendRawID(e.held.data, pending.ID))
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
	if e.closeConsumer(); e.groupIsOpen {
		e.groups.data = e.consumers.appendTo(e.pending.appendTo(e.groups.data))
		e.pending, e.consumers, e.groupIsOpen = counted{}, counted{}, false
	}
}

func (e *streamEncoder) appendStream(b []byte) []byte {
	e.closeNode()
	e.closeGroup()
	b = appendLength(e.nodes.appendTo(b), e.length)
	b = appendID(appendID(appendID(b, e.counters.LastID), e.firstID), e.counters.MaxDeletedID)
	return e.groups.appendTo(appendLength(b, uint64(e.counters.Added)))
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
