package rdb

import (
	"math"
	"strconv"

	"github.com/latchkey-kv/latchkey/internal/contents"
)

// Decode shows the value in a payload to a visitor, and unpacks at most budget
// bytes in doing so. After an error, what the visitor has seen means nothing.
//
// It checks the form. Whether the parts make a value, with no member twice and
// no entry out of order, is for the visitor to say.
func Decode(payload string, budget int64, v contents.Visitor) error {
	r, err := Open(payload, budget)
	if err != nil {
		return err
	}
	return r.value(version(payload), v)
}

// DecodeAtLevel1 is Decode as a cluster at level 1 must do it. It refuses versions
// above Redis 8.8's, deadlines on fields and released entries, drops receipts, and expects every
// listpack to be padded as Redis 7.2's are.
func DecodeAtLevel1(payload string, budget int64, v contents.Visitor) error {
	r, err := Open(payload, budget)
	if err != nil || IsNewerThanRedis8(payload) {
		return ErrEnvelope
	}
	r.isAtLevel1 = true
	return r.value(version(payload), v)
}

func (r *Reader) value(version uint16, v contents.Visitor) error {
	kind := r.Byte()
	if err := checkType(kind, version); err != nil {
		return err
	}
	if r.isAtLevel1 && kind == typeHashTimed {
		return errFieldDeadlines
	}
	r.typedValue(kind, version, v)
	return r.Close()
}

// typedValue reads a value of a type that checkType has passed.
func (r *Reader) typedValue(kind byte, version uint16, v contents.Visitor) {
	switch kind {
	case typeString:
		v.Text(r.Text())
	case typeList:
		r.eachText(v.ListElement)
	case typeListZiplist:
		r.ziplist().eachText(v.ListElement)
	case typeListZiplists:
		for range r.items() {
			r.ziplist().eachText(v.ListElement)
		}
	case typeListListpacks:
		r.listNodes(v)
	case typeSet:
		r.eachText(v.SetMember)
	case typeSetIntegers:
		r.nested().integers(v)
	case typeSetListpack:
		r.listpack().eachText(v.SetMember)
	case typeHash:
		for range r.items() {
			v.HashField(r.Text(), r.Text())
		}
	case typeHashZipmap:
		r.zipmap().hashFields(v)
	case typeHashZiplist:
		r.ziplist().hashFields(v)
	case typeHashListpack:
		r.listpack().hashFields(v)
	case typeHashTimed:
		r.timedHash(v)
	case typeValkeyHashTimed:
		r.valkeyTimedHash(v)
	case typeHashTimedPack:
		r.time() // the first deadline
		r.listpack().timedFields(v)
	case typeSortedSet:
		for range r.items() {
			v.ScoredMember(r.Text(), math.Float64frombits(r.littleEndian(8)))
		}
	case typeSortedSetText:
		for range r.items() {
			v.ScoredMember(r.Text(), r.decimalScore())
		}
	case typeSortedZiplist:
		r.ziplist().scoredMembers(v)
	case typeSortedListpack:
		r.listpack().scoredMembers(v)
	case typeStream1, typeStream2, typeStream3, typeStream4, typeStream5:
		(&streamReader{Reader: r, kind: kind, visitor: v}).read()
	default:
		r.fail(checkType(kind, version))
	}
}

func (r *Reader) eachText(visit func(string)) {
	for range r.items() {
		visit(r.Text())
	}
}

// listNodes reads a list as nodes, each a listpack or one large element.
func (r *Reader) listNodes(v contents.Visitor) {
	const plain, packed = 1, 2
	for range r.items() {
		if form := r.length(); form == plain {
			v.ListElement(r.Text())
		} else if r.require(form == packed) {
			r.listpack().eachText(v.ListElement)
		}
	}
}

// integers reads a width and a count, of four bytes each, and then the members.
func (r *Reader) integers(v contents.Visitor) {
	width, count := r.littleEndian(4), r.littleEndian(4)
	r.require((width == 2 || width == 4 || width == 8) && width*count == uint64(len(r.rest)))
	for range r.times(count) {
		v.SetMember(r.charged(r.decimal(width)))
	}
}

func (r *Reader) decimalScore() float64 {
	const notANumber, infinity, negativeInfinity = 253, 254, 255
	switch size := r.Byte(); size {
	case notANumber:
		return math.NaN()
	case infinity:
		return math.Inf(1)
	case negativeInfinity:
		return math.Inf(-1)
	default:
		return r.score(r.take(uint64(size)))
	}
}

func (r *Reader) score(text string) float64 {
	score, err := strconv.ParseFloat(text, 64)
	r.require(err == nil)
	return score
}

func (p *pack) eachText(visit func(string)) {
	for p.hasNext() {
		visit(p.nextText())
	}
}

func (p *pack) hashFields(v contents.Visitor) {
	for p.hasNext() {
		v.HashField(p.nextText(), p.nextText())
	}
}

func (p *pack) scoredMembers(v contents.Visitor) {
	for p.hasNext() {
		v.ScoredMember(p.nextText(), p.score(p.next()))
	}
}
