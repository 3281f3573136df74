package keyspace

import (
	"errors"
	"slices"
)

// Feeds returns all the feeds, which must not be changed.
func (s *Snapshot) Feeds() []Feed { return s.feeds }

// FeedSet is feeds that a Keyspace can have together.
type FeedSet struct{ feeds feeds }

// NewFeedSet takes over a list of at most limits.Feeds.
func NewFeedSet(list []Feed) (FeedSet, error) {
	for i, f := range list {
		if feeds(list).writing(f.DB, f.Stream) != i {
			return FeedSet{}, errors.New("ERR two feeds have one stream")
		}
	}
	return FeedSet{list}, feeds(list).arrangeWithinLimits()
}

// ReplaceWithFeeds is Replace, and also takes another Keyspace's feeds in place of its own. A feed
// that both have keeps whichever stream is further on, so that its readers never see seq go back.
func (s *Keyspace) ReplaceWithFeeds(other *Keyspace, set FeedSet) {
	next := slices.Clone(set.feeds)
	for i := range next {
		f, own := &next[i], Feed{Seq: -1}
		if place := s.feeds.writing(f.DB, f.Stream); place >= 0 {
			own = s.feeds[place]
		}
		if own.Seq < f.Seq { // or else Replace would keep this key
			s.remove(f.DB, f.Stream)
		}
		f.Seq, f.lastID = max(f.Seq, own.Seq), own.lastID
	}
	s.feeds = next
	s.Replace(other)
}
