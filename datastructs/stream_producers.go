package datastructs

import (
	"cmp"
	"iter"
	"strings"

	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

const (
	// What a stream's producers cost once they have been changed, and each receipt beyond its names.
	producersBytes = 600
	receiptBytes   = 112
	// forgetAtOnce bounds the work of one call of ForgetExpired.
	forgetAtOnce = 256
)

// Receipt records which entry a producer's message became, so that a repeat of the message adds none.
// It expires once the time in its ID is Producers.Seconds old.
type Receipt struct {
	Producer, Message string
	ID                StreamID
}

// receiptRecord has a turn that orders a producer's receipts. It is local to a replica.
type receiptRecord struct {
	Receipt
	turn uint64
}

func (r *receiptRecord) bytes() int64 { return int64(receiptBytes + len(r.Producer) + len(r.Message)) }

func compareMessages(a, b *receiptRecord) int {
	return cmp.Or(strings.Compare(a.Producer, b.Producer), strings.Compare(a.Message, b.Message))
}

func compareTurns(a, b *receiptRecord) int {
	return cmp.Or(strings.Compare(a.Producer, b.Producer), cmp.Compare(a.turn, b.turn))
}

func compareReceiptIDs(a, b *receiptRecord) int {
	return cmp.Or(a.ID.Compare(b.ID), compareMessages(a, b))
}

type producerRecords struct {
	contents.Producers
	// Each receipt is in all of these.
	byMessage, byTurn, byID *Tree[*receiptRecord]

	nextTurn     uint64
	receiptBytes int64
	// lagMillis is what ReceiptLag returns.
	lagMillis int64
}

func newProducerRecords(producers contents.Producers) *producerRecords {
	return &producerRecords{Producers: producers, byMessage: NewTree(compareMessages), byTurn: NewTree(compareTurns), byID: NewTree(compareReceiptIDs)}
}

func (p *producerRecords) clone() *producerRecords {
	if p == nil {
		return nil
	}
	clone := *p
	clone.byMessage, clone.byTurn, clone.byID = p.byMessage.Clone(), p.byTurn.Clone(), p.byID.Clone()
	return &clone
}

func (p *producerRecords) isUsed() bool {
	return p != nil && (p.Producers != contents.NoProducers || p.byID.Len() > 0)
}

func (p *producerRecords) bytes() int64 {
	if !p.isUsed() {
		return 0
	}
	return producersBytes + p.receiptBytes
}

func (p *producerRecords) isLive(r *receiptRecord, now logical.Unix) bool {
	return r.ID.Millis > uint64(max(int64(now)-p.lagMillis-p.Seconds*1000, 0))
}

// ranksOf returns where a producer's receipts begin and end in byTurn.
func (p *producerRecords) ranksOf(producer string) (from, to int) {
	from = p.byTurn.Search(func(r *receiptRecord) bool { return r.Producer >= producer })
	return from, p.byTurn.Search(func(r *receiptRecord) bool { return r.Producer > producer })
}

func (p *producerRecords) add(j *Journal, receipt Receipt) {
	r := &receiptRecord{Receipt{strings.Clone(receipt.Producer), strings.Clone(receipt.Message), receipt.ID}, p.nextTurn}
	if old, found := p.byMessage.Get(r); found {
		p.delete(j, old)
	}
	if p.byID.Len() == 0 {
		p.lagMillis = 0
	}
	p.nextTurn++
	p.receiptBytes += r.bytes()
	p.byMessage.putRecorded(j, r)
	p.byTurn.putRecorded(j, r)
	p.byID.putRecorded(j, r)
}

func (p *producerRecords) delete(j *Journal, r *receiptRecord) {
	p.receiptBytes -= r.bytes()
	p.byMessage.deleteRecorded(j, r)
	p.byTurn.deleteRecorded(j, r)
	p.byID.deleteRecorded(j, r)
}

// HasProducers reports whether the stream has receipts, or other Producers than a new one.
func (s *Stream) HasProducers() bool { return s.producers.isUsed() }

// Producers returns the stream's settings for receipts, and its counts of them.
func (s *Stream) Producers() contents.Producers {
	if s.producers == nil {
		return contents.NoProducers
	}
	return s.producers.Producers
}

// Receipt returns the ID that a message got, unless its receipt has expired.
func (s *Stream) Receipt(producer, message string, now logical.Unix) (id StreamID, found bool) {
	if s.producers == nil {
		return id, false
	}
	r, found := s.producers.byMessage.Get(&receiptRecord{Receipt: Receipt{Producer: producer, Message: message}})
	if !found || !s.producers.isLive(r, now) {
		return id, false
	}
	return r.ID, true
}

// Receipts yields those that have not expired: by producer, and each one's oldest first.
func (s *Stream) Receipts(now logical.Unix) iter.Seq[Receipt] {
	return func(yield func(Receipt) bool) {
		if p := s.producers; p != nil {
			p.byTurn.All()(func(r *receiptRecord) bool { return !p.isLive(r, now) || yield(r.Receipt) })
		}
	}
}

// CountReceipts counts those that have not expired, and their producers. It also returns how many it has looked at.
func (s *Stream) CountReceipts(now logical.Unix) (receipts, producers, visited int) {
	p := s.producers
	if p == nil {
		return 0, 0, 0
	}
	for rank := 0; rank < p.byTurn.Len(); visited++ {
		if r := p.byTurn.At(rank); p.isLive(r, now) {
			_, rank = p.ranksOf(r.Producer)
			producers++
		} else {
			rank++
		}
	}
	return p.byID.Len() - p.byID.Search(func(r *receiptRecord) bool { return p.isLive(r, now) }), producers, visited
}

// editProducers makes a change, and accounts for it.
func (s *Stream) editProducers(change func(*producerRecords)) {
	if s.producers == nil {
		s.producers = newProducerRecords(contents.NoProducers)
	}
	p := s.producers
	if s.journal != nil {
		old := *p
		s.journal.Add(0, func() { *p = old })
	}
	s.bytes -= p.bytes()
	change(p)
	s.bytes += p.bytes()
	s.MarkChanged()
}

// SetProducers replaces the settings and the counts.
func (s *Stream) SetProducers(producers contents.Producers) {
	s.editProducers(func(p *producerRecords) { p.Producers = producers })
}

// PutReceipt makes a receipt its producer's newest, however many that has.
func (s *Stream) PutReceipt(receipt Receipt) {
	s.editProducers(func(p *producerRecords) { p.add(s.journal, receipt) })
}

// IssueReceipt is PutReceipt, but it counts the receipt, and drops the producer's oldest ones past the limit.
func (s *Stream) IssueReceipt(receipt Receipt) {
	s.editProducers(func(p *producerRecords) {
		p.Added++
		p.add(s.journal, receipt)
		for from, to := p.ranksOf(receipt.Producer); int64(to-from) > p.MaxReceipts; to-- {
			p.delete(s.journal, p.byTurn.At(from))
		}
	})
}

// ReceiptLag returns how many milliseconds longer the receipts last, since their IDs are from a clock that is so far behind.
func (s *Stream) ReceiptLag() int64 {
	if s.producers == nil || s.producers.byID.Len() == 0 {
		return 0
	}
	return s.producers.lagMillis
}

// SetReceiptLag holds until the stream has no receipt.
func (s *Stream) SetReceiptLag(millis int64) {
	s.editProducers(func(p *producerRecords) { p.lagMillis = millis })
}

// ForgetExpired frees some of the receipts that have expired.
func (s *Stream) ForgetExpired(now logical.Unix) {
	for i := 0; i < forgetAtOnce && s.producers != nil; i++ {
		oldest, found := s.producers.byID.First()
		if !found || s.producers.isLive(oldest, now) {
			return
		}
		s.editProducers(func(p *producerRecords) { p.delete(s.journal, oldest) })
	}
}

// ForgetReceipts drops them all, in constant time.
func (s *Stream) ForgetReceipts() {
	s.editProducers(func(p *producerRecords) { *p = *newProducerRecords(p.Producers) })
}

func (s *Stream) encodeProducers(e *wire.Encoder) {
	p := s.producers
	if p == nil {
		p = newProducerRecords(contents.NoProducers)
	}
	p.Encode(e)
	e.Count(p.byTurn.Len())
	for r := range p.byTurn.All() {
		e.Text(r.Producer)
		e.Text(r.Message)
		r.ID.encode(e)
	}
	if p.byTurn.Len() > 0 {
		e.Int(p.lagMillis)
	}
}

func (s *Stream) decodeProducers(d *wire.Decoder) {
	s.SetProducers(contents.DecodeProducers(d))
	for range d.Items() {
		s.PutReceipt(Receipt{Producer: d.Text(), Message: d.Text(), ID: decodeStreamID(d)})
	}
	if s.producers.byTurn.Len() > 0 {
		s.SetReceiptLag(d.Int())
	}
}
