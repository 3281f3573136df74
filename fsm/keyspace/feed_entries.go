package keyspace

import (
	"slices"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// The events of a whole database. Every feed there gets them, with an empty key.
const (
	flushed  Event = "flush"
	swapped  Event = "swapdb"
	restored Event = "restore"
)

// feedEntry waits for the end of its command, so that no handler finds a stream changed under it.
type feedEntry struct {
	feed       int // a place in Keyspace.feeds
	event      Event
	key, value string
	hasValue   bool
}

// feed queues an entry for each feed that wants a change to a key.
func (s *Keyspace) feed(db int, key string, event Event) {
	if len(s.feeds) == 0 {
		return
	}
	innermost := s.feeds.innermost(db, key)
	if innermost < 0 || s.feeds.writing(db, key) >= 0 {
		return
	}
	for i := innermost; i >= 0; i = s.feeds[i].outer {
		f := &s.feeds[i]
		if len(f.Events) > 0 && !slices.Contains(f.Events, event) {
			continue
		}
		entry := feedEntry{feed: i, event: event, key: key}
		if f.HasValues && event != "expire" && event != "persist" {
			entry.value, entry.hasValue = valueForFeed(s.dbs[db].get(key))
		}
		*s.feedEntries.Add() = entry
	}
}

func valueForFeed(value Value) (text string, ok bool) {
	text = value.Text()
	switch {
	case value.Kind != String.Kind || len(text) > limits.FeedValueBytes:
		return "", false
	case value.Object != nil: // the command may edit it again
		return strings.Clone(text), true
	}
	return text, true
}

// HasFeedEntries reports whether WriteFeeds has anything to do.
func (s *Keyspace) HasFeedEntries() bool { return s.feedEntries.Len() > 0 }

// WriteFeeds appends the entries for all changes so far, and returns their number and size. It must
// follow every command. No entry is refused, but once the keys have outgrown ceiling, each takes
// the place of older ones.
func (s *Keyspace) WriteFeeds(at *logical.Instant, ceiling int64) (entries, bytes int) {
	s.saveFeeds()
	for ; entries < s.feedEntries.Len(); entries++ {
		entry := s.feedEntries.At(entries)
		s.writeEntry(entry, at, s.Bytes() > ceiling)
		bytes += len(entry.key) + len(entry.value)
	}
	s.feedEntries.Clear()
	return entries, bytes
}

func (s *Keyspace) writeEntry(entry *feedEntry, at *logical.Instant, mustNotGrow bool) {
	f := &s.feeds[entry.feed]
	view := s.View(f.DB, at)
	f.Seq, f.lastID = f.Seq+1, f.nextID(&view)
	pairs := []string{"seq", strconv.FormatInt(f.Seq, 10), "event", string(entry.event), "key", entry.key, "value", entry.value}
	if !entry.hasValue {
		pairs = pairs[:len(pairs)-2]
	}
	stream, _ := Stream.Edit(&view, f.Stream, "xadd")
	before := stream.Bytes()
	stream.Append(f.lastID, pairs)
	stream.Trim(datastructs.StreamTrim{MaxLen: f.MaxLen})
	for mustNotGrow && stream.Bytes() > before && stream.Len() > 1 {
		stream.Trim(datastructs.StreamTrim{MaxLen: int64(stream.Len() - 1)})
	}
	view.Settle()
}

// nextID returns an ID after all that the feed or its stream has had. If a client has put another
// kind of value in the stream's place, or has used up its IDs, the key is deleted.
func (f *Feed) nextID(view *View) datastructs.StreamID {
	last, value := f.lastID, view.getForWrite(f.Stream)
	stream, isStream := value.Object.(*datastructs.Stream)
	if isStream && last.Before(stream.Counters().LastID) {
		last = stream.Counters().LastID
	}
	next, hasNext := last.Next()
	if !isStream || !hasNext {
		view.Delete(f.Stream)
	}
	now := datastructs.StreamID{Millis: uint64(max(view.at.Unix(view.at.Now), 1))}
	if !hasNext || next.Before(now) {
		return now
	}
	return next
}

// takeStreams removes the streams of a database's feeds, ahead of a change to the whole database.
// They must outlast that, so that their readers and groups can learn of it.
func (s *Keyspace) takeStreams(db int) (streams []Item) {
	for _, f := range s.feeds {
		if f.DB == db && s.dbs[db].get(f.Stream).Kind == Stream.Kind {
			streams = append(streams, Item{db, f.Stream, s.remove(db, f.Stream).Clone()})
		}
	}
	return streams
}

// returnStreams puts back what takeStreams has taken, and tells the database's feeds of the change.
func (s *Keyspace) returnStreams(db int, streams []Item, event Event) {
	for _, item := range streams {
		old, _ := s.dbs[db].put(item.Key, &item.Value, s.journal)
		s.retime(s.dbs[db], item.Key, fieldTimersOf(objectOf(old)).first, logical.Never)
	}
	for i := range s.feeds {
		if s.feeds[i].DB == db {
			*s.feedEntries.Add() = feedEntry{feed: i, event: event}
		}
	}
}

// SwapClash returns a key that Swap would lose, since it would land on the stream of a feed.
func (s *Keyspace) SwapClash(a, b int) (key string, found bool) {
	for _, f := range s.feeds {
		other := a + b - f.DB
		if (f.DB == a || f.DB == b) && s.dbs[other].get(f.Stream).Exists() && s.feeds.writing(other, f.Stream) < 0 {
			return f.Stream, true
		}
	}
	return "", false
}
