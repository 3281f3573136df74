package keyspace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// Feed appends an entry to a stream for each change to the keys that have a prefix.
type Feed struct {
	DB             int
	Stream, Prefix string
	// Events is sorted, and is empty for all events.
	Events []Event
	MaxLen int64
	// HasValues adds a string's new value to the entry.
	HasValues bool

	// Seq and lastID are those of the last entry. They outlast the stream, if that is deleted.
	Seq    int64
	lastID datastructs.StreamID
	// outer is the place of the nearest feed before this one that covers its prefix, or -1.
	outer int
}

// feeds is in order of database, prefix and stream.
type feeds []Feed

// Feeds returns all the feeds, which must not be changed.
func (s *Keyspace) Feeds() []Feed { return s.feeds }

// AddFeed starts a feed, and makes its stream if that is missing. The key must not hold
// another kind. It is no error to add a feed that is there already with the same options.
func (s *Keyspace) AddFeed(f Feed, at *logical.Instant) error {
	if i := s.feeds.writing(f.DB, f.Stream); i >= 0 {
		old := &s.feeds[i]
		if old.Prefix != f.Prefix || !slices.Equal(old.Events, f.Events) || old.MaxLen != f.MaxLen || old.HasValues != f.HasValues {
			return errFeedExists
		}
	} else {
		f.Stream, f.Prefix = strings.Clone(f.Stream), strings.Clone(f.Prefix)
		next := append(slices.Clone(s.feeds), f)
		if err := next.arrangeWithinLimits(); err != nil {
			return err
		}
		s.feeds = next
	}
	if view := s.View(f.DB, at); !view.getForWrite(f.Stream).Exists() {
		view.Put(f.Stream, Stream.Value(Stream.New(&view)), "feed-create")
	}
	return nil
}

func (fs feeds) arrangeWithinLimits() error {
	if len(fs) > limits.Feeds {
		return errTooManyFeeds
	}
	if overlap := fs.arrange(); overlap > limits.FeedsOfAKey {
		return errFeedsOverlap
	}
	return nil
}

var (
	errFeedExists   = errors.New("ERR the stream has a feed with other options: give the same, or use FEED.DROP first")
	errTooManyFeeds = fmt.Errorf("ERR there may be at most %d feeds: drop one, or let readers share one", limits.Feeds)
	errFeedsOverlap = fmt.Errorf("ERR at most %d feeds may cover one key: drop one, or let readers share one", limits.FeedsOfAKey)
)

// DropFeed ends a feed, and reports whether there was one. Its stream stays.
func (s *Keyspace) DropFeed(db int, stream string) bool {
	i := s.feeds.writing(db, stream)
	if i >= 0 {
		s.feeds = slices.Delete(s.feeds, i, i+1)
		s.feeds.arrange()
	}
	return i >= 0
}

// arrange sorts the feeds and links each to its outer one. It returns the most that cover any one key.
func (fs feeds) arrange() (overlap int) {
	slices.SortFunc(fs, func(a, b Feed) int {
		return cmp.Or(cmp.Compare(a.DB, b.DB), strings.Compare(a.Prefix, b.Prefix), strings.Compare(a.Stream, b.Stream))
	})
	for i := range fs {
		fs[i].outer = fs.coveringFrom(i-1, fs[i].DB, fs[i].Prefix)
		depth := 0
		for outer := i; outer >= 0; outer = fs[outer].outer {
			depth++
		}
		overlap = max(overlap, depth)
	}
	return overlap
}

// innermost returns the place of the last feed that covers a key, or -1. The others are its outer ones.
func (fs feeds) innermost(db int, key string) int {
	after := sort.Search(len(fs), func(i int) bool { return fs[i].DB > db || (fs[i].DB == db && fs[i].Prefix > key) })
	return fs.coveringFrom(after-1, db, key)
}

// coveringFrom starts at the last prefix that does not sort after a key. Every prefix of the key is one of that too.
func (fs feeds) coveringFrom(i, db int, key string) int {
	for i >= 0 && (fs[i].DB != db || !strings.HasPrefix(key, fs[i].Prefix)) {
		i = fs[i].outer
	}
	return i
}

// writing returns the place of the feed that writes to a stream, or -1.
func (fs feeds) writing(db int, stream string) int {
	for i := range fs {
		if fs[i].DB == db && fs[i].Stream == stream {
			return i
		}
	}
	return -1
}

// EncodeFeeds writes a count, and for each feed:
//
//	database, stream, prefix, count, events, greatest length, has values, last seq, last ID
func (s *Snapshot) EncodeFeeds(e *wire.Encoder) { s.feeds.encode(e) }

func (fs feeds) encode(e *wire.Encoder) {
	e.Count(len(fs))
	for _, f := range fs {
		e.Uint(uint64(f.DB))
		e.Text(f.Stream)
		e.Text(f.Prefix)
		e.Count(len(f.Events))
		for _, event := range f.Events {
			e.Text(string(event))
		}
		e.Int(f.MaxLen)
		e.Bool(f.HasValues)
		e.Int(f.Seq)
		e.Uint(f.lastID.Millis)
		e.Uint(f.lastID.Seq)
	}
}

// DecodeFeeds reads what EncodeFeeds wrote.
func (s *Keyspace) DecodeFeeds(d *wire.Decoder) {
	for range d.Items() {
		f := Feed{DB: d.Below(limits.Databases), Stream: strings.Clone(d.Text()), Prefix: strings.Clone(d.Text())}
		for range d.Items() {
			f.Events = append(f.Events, Event(strings.Clone(d.Text())))
		}
		f.MaxLen, f.HasValues, f.Seq = d.Int(), d.Bool(), d.Int()
		f.lastID = datastructs.StreamID{Millis: d.Uint(), Seq: d.Uint()}
		s.feeds = append(s.feeds, f)
	}
	s.feeds.arrange()
}
