package streams

import (
	"iter"

	"github.com/latchkey-kv/latchkey/datastructs"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/keyspace"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// groupSession is one consumer's turn at a group that is open to be changed.
// Redis announces no deliveries, so the edit is silent.
type groupSession struct {
	stream   *datastructs.Stream
	group    datastructs.GroupEditor
	consumer datastructs.Consumer
	holder   datastructs.ConsumerEditor
	now      logical.Time
}

// joinGroup opens a group, which must exist, for a consumer, which need not.
func joinGroup(c *command.Call, key, group, consumer string) *groupSession {
	addConsumer(c, key, group, consumer)
	s := &groupSession{stream: command.Edit(c, keyspace.Stream, key, keyspace.Silent), now: c.At.Now}
	s.group, _ = s.stream.EditGroup(group)
	s.consumer, _ = s.group.Consumer(consumer)
	s.consumer.Seen = s.now
	s.holder = s.group.SetConsumer(s.consumer)
	return s
}

// addConsumer adds a consumer, unless it is there, to a group that must exist.
func addConsumer(c *command.Call, key, group, name string) (added bool) {
	editor, _ := command.Edit(c, keyspace.Stream, key, "xgroup-createconsumer").EditGroup(group)
	_, found := editor.Consumer(name)
	if !found {
		editor.SetConsumer(datastructs.Consumer{Name: name, Seen: c.At.Now})
	}
	return !found
}

// hold makes an entry pending for the consumer.
func (s *groupSession) hold(id streamID, delivered logical.Time, deliveries int64) {
	s.holder.SetPending(id, delivered, deliveries)
	if !s.consumer.WasActive || s.consumer.Active != s.now {
		s.consumer.Active, s.consumer.WasActive = s.now, true
		s.group.SetConsumer(s.consumer)
	}
}

// deliver takes up to count entries that the group has not seen.
func (s *groupSession) deliver(count int64, noAck bool) []streamEntry {
	progress := s.group.Progress()
	entries := entriesAfter(s.stream, progress.LastID, count)
	if entries == nil {
		return nil
	}
	history := historyOf(s.stream)
	for _, entry := range entries {
		progress = history.advance(progress, entry.ID)
		if !noAck {
			s.hold(entry.ID, s.now, 1)
		}
	}
	s.group.SetProgress(progress)
	return entries
}

// redeliver repeats up to count of the consumer's pending entries after an ID.
func (s *groupSession) redeliver(c *command.Call, after streamID, count int64) (entries []streamEntry) {
	from, _ := after.Next()
	for _, pending := range firstOf(s.group.HeldFrom(s.consumer.Name, from), count) {
		entry, found := s.stream.Get(pending.ID)
		if found {
			s.holder.SetPending(pending.ID, s.now, oneMore(c, pending.Deliveries))
		}
		entry.ID = pending.ID
		entries = append(entries, entry)
	}
	return entries
}

// claimedEntry is an entry, and what XREADGROUP CLAIM tells of its past.
type claimedEntry struct {
	streamEntry
	idleMillis, deliveries int64
}

// claimable yields the pending entries that were delivered no later than a time, oldest first. Released
// ones count as delivered at the epoch. Each comes with its entry, which is empty if that was deleted.
func claimable(stream *datastructs.Stream, group *datastructs.StreamGroup, latest, epoch logical.Time) iter.Seq2[datastructs.Pending, streamEntry] {
	first, _ := stream.First()
	return func(yield func(datastructs.Pending, streamEntry) bool) {
		for pending := range group.OldestFirst() {
			pending.Delivered = deliveredAt(pending, epoch)
			if pending.Delivered > latest {
				return
			}
			var entry streamEntry
			if !pending.ID.Before(first.ID) { // most deleted entries were trimmed
				entry, _ = stream.Get(pending.ID)
			}
			if !yield(pending, entry) {
				return
			}
		}
	}
}

func deliveredAt(pending datastructs.Pending, epoch logical.Time) logical.Time {
	if pending.IsReleased {
		return epoch
	}
	return pending.Delivered
}

// countClaimable counts up to most of the claimable entries that have not been deleted. A node asks
// many times a second while a client waits, and a trimmed entry stays pending for good if its consumer
// has died. So after many deleted ones it starts again in order of ID, which passes over those that were trimmed.
func countClaimable(stream *datastructs.Stream, group *datastructs.StreamGroup, latest, epoch logical.Time, most int64) (count int64) {
	const mostMissing = 256
	missing := 0
	for _, entry := range claimable(stream, group, latest, epoch) {
		if entry.Bytes() > 0 {
			count++
		} else {
			missing++
		}
		if count == most {
			break
		}
		if missing > mostMissing {
			return countClaimableByID(stream, group, latest, epoch, most)
		}
	}
	return count
}

func countClaimableByID(stream *datastructs.Stream, group *datastructs.StreamGroup, latest, epoch logical.Time, most int64) (count int64) {
	first, hasEntries := stream.First()
	if !hasEntries {
		return 0
	}
	for pending := range group.PendingFrom(first.ID) {
		if deliveredAt(pending, epoch) > latest {
			continue
		}
		if _, found := stream.Get(pending.ID); found {
			count++
		}
		if count == most {
			break
		}
	}
	return count
}

// claim takes up to count pending entries that have been idle for long enough.
func (s *groupSession) claim(c *command.Call, minIdleMillis, count int64) (claimed []claimedEntry) {
	s.group.IndexByAge()
	for pending, entry := range claimable(s.stream, s.group.StreamGroup, s.now-logical.Time(minIdleMillis), unixEpoch(c)) {
		c.Spend(command.InsertSteps)
		if entry.Bytes() > 0 {
			claimed = append(claimed, claimedEntry{entry, millisSince(c, pending.Delivered), pending.Deliveries})
		}
		if int64(len(claimed)) == count {
			break
		}
	}
	for _, entry := range claimed {
		s.hold(entry.ID, s.now, oneMore(c, entry.deliveries))
	}
	return claimed
}

// unixEpoch returns the logical time at which Unix times begin.
func unixEpoch(c *command.Call) logical.Time { return c.At.Now - logical.Time(c.UnixNow()) }

// streamHistory tells how many entries were ever added up to an ID, where the
// few numbers that a stream keeps of its past are enough for that.
type streamHistory struct {
	datastructs.StreamCounters
	firstID streamID // zero if the stream is empty
	length  int64
}

func historyOf(stream *datastructs.Stream) streamHistory {
	first, _ := stream.First()
	return streamHistory{stream.Counters(), first.ID, int64(stream.Len())}
}

// hasGapFrom reports whether XDEL may have taken an entry at or after an ID.
func (h streamHistory) hasGapFrom(id streamID) bool {
	return h.length > 0 && !h.MaxDeletedID.IsZero() && !h.MaxDeletedID.Before(id)
}

// addedUpTo returns UnknownEntriesRead if the answer cannot be known.
func (h streamHistory) addedUpTo(id streamID) int64 {
	isUnbroken := h.MaxDeletedID.IsZero() || h.MaxDeletedID.Before(h.firstID)
	switch {
	case h.Added == 0:
		return 0
	case h.LastID.Before(id):
	case h.length == 0:
		return h.Added
	case !id.IsZero() && id.Before(h.MaxDeletedID):
	case id == h.LastID:
		return h.Added
	case isUnbroken && id.Before(h.firstID):
		return h.Added - h.length
	case isUnbroken && id == h.firstID:
		return h.Added - h.length + 1
	}
	return datastructs.UnknownEntriesRead
}

// advance returns a group's progress once it has read its next entry.
func (h streamHistory) advance(p datastructs.GroupProgress, next streamID) datastructs.GroupProgress {
	switch {
	case h.canCountOn(p):
		p.EntriesRead++
	case h.Added > 0:
		p.EntriesRead = h.addedUpTo(next)
	}
	p.LastID = next
	return p
}

// canCountOn reports whether every entry added since a group's place is still there.
func (h streamHistory) canCountOn(p datastructs.GroupProgress) bool {
	return p.EntriesRead != datastructs.UnknownEntriesRead && !p.LastID.Before(h.firstID) && !h.hasGapFrom(p.LastID)
}

// lag returns how many entries a group has yet to read.
func (h streamHistory) lag(p datastructs.GroupProgress) (lag int64, known bool) {
	switch {
	case h.Added == 0 || h.length == 0:
		return 0, true
	case p.LastID.Before(h.firstID) && h.MaxDeletedID.Before(h.firstID):
		return h.length, true
	case p.EntriesRead != datastructs.UnknownEntriesRead && !h.hasGapFrom(p.LastID):
		return h.Added - p.EntriesRead, true
	}
	read := h.addedUpTo(p.LastID)
	return h.Added - read, read != datastructs.UnknownEntriesRead
}
