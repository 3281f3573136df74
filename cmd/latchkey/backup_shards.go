package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/fsm/script"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/contents"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// mostBackupTries bounds how often a backup of shards starts again, after a node was lost in mid-stream.
const mostBackupTries = 3

// backUp joins a part from each shard into one ordinary backup.
func (d *deployment) backUp(ctx context.Context, scope backup.Scope, isPartial bool, save saving) (result savedBackup, err error) {
	for tries := 1; ; tries++ {
		err = save(func(w io.Writer) error {
			p := &parts{isPartial: isPartial, lastKept: time.Now()}
			defer p.close()
			err := p.open(ctx, d)
			if err == nil {
				result, err = p.join(w, d.known.Deployment, scope)
			}
			return err
		})
		switch {
		case err != nil && ctx.Err() != nil:
			return result, context.Cause(ctx)
		case !isOutage(err) || errors.Is(err, client.ErrUnavailable) || tries == mostBackupTries:
			return result, err
		}
	}
}

// join gives all deadlines on the clock that is furthest ahead, so that none is early on any of the shards.
func (p *parts) join(w io.Writer, deployment string, scope backup.Scope) (savedBackup, error) {
	shared := newSharedRecords()
	for _, each := range p.list {
		if err := shared.takeFrom(each); err != nil {
			return savedBackup{}, onShard(each.shard, err)
		}
	}
	fastest := slices.MaxFunc(p.list, func(a, b *part) int { return cmp.Compare(a.clock.offset, b.clock.offset) })
	libraries, _ := shared.libraries.Len()
	header := backup.Header{Cluster: deployment, Taken: math.MaxInt64, Scripts: int64(shared.scripts.Len()), Libraries: int64(libraries)}
	shards := map[shard.ID]bool{}
	for _, each := range p.list {
		header.Keys += each.file.Keys
		header.Taken = min(header.Taken, each.file.Taken+logical.Unix(fastest.clock.aheadOf(each.clock).Milliseconds()))
		shards[each.shard.ID] = true
	}
	if scope.HasSetup {
		header.Setup = p.joinSetups()
	}
	err := backup.Write(w, header, func(to *backup.Chunker) {
		shared.writeTo(to)
		to.Abort(p.copyKeys(to, fastest.clock, header.Keys))
	})
	return savedBackup{Header: header, clock: fastest.shard.nodes, shards: int64(len(shards))}, err
}

// joinSetups has the users and settings of the first part, and the feeds of all.
func (p *parts) joinSetups() *backup.Setup {
	withoutFeeds := func(of *part) *backup.Setup {
		return &backup.Setup{Users: of.file.Setup.Users, Settings: of.file.Setup.Settings}
	}
	first := p.list[0]
	joined, want := withoutFeeds(first), withoutFeeds(first).Encode()
	for _, each := range p.list {
		if !bytes.Equal(withoutFeeds(each).Encode(), want) {
			warn("the users or settings of %v differ from those of %v, which the backup has", each.shard, first.shard)
		}
		joined.Feeds = append(joined.Feeds, each.file.Setup.Feeds...)
	}
	return joined
}

func (p *parts) copyKeys(to *backup.Chunker, clock clockReading, total int64) error {
	bar := showProgress("Saving keys", total)
	defer bar.erase()
	for i, from := range p.list {
		var keys int64
		copier := &keyCopier{route: func(key backup.Key) (*backup.Chunker, time.Duration) {
			if !key.Continued {
				keys++
			}
			return to, clock.aheadOf(from.clock)
		}}
		copyChunk := func(chunk []byte) error {
			err := backup.DecodeChunk(chunk, copier)
			bar.add(keys)
			keys = 0
			return cmp.Or(err, to.Err(), p.keep(p.list[i+1:]))
		}
		if err := copyChunk(from.readAhead); err != nil {
			return err
		}
		if err := from.file.Each(copyChunk); err != nil {
			return err
		}
	}
	return nil
}

// sharedRecords is a backup.Visitor that gathers what belongs to no slot: the highest token, and
// each script and library once. It keeps no more than one cluster can hold, so the backup can be restored.
type sharedRecords struct {
	contents.Visitor
	token     int64
	scripts   *script.Store
	libraries *script.Libraries
	isSeen    map[string]bool // by a library's source

	// from is being read, and has that many such records left.
	from *part
	left int64
}

func newSharedRecords() *sharedRecords {
	return &sharedRecords{Visitor: contents.Discard, scripts: script.NewStore(0), libraries: script.NewLibraries(0), isSeen: map[string]bool{}}
}

func (s *sharedRecords) takeFrom(p *part) error {
	const tokens = 1
	s.from, s.left = p, tokens+p.file.Scripts+p.file.Libraries
	for s.left > 0 {
		chunk, err := p.file.Next()
		if chunk == nil {
			return cmp.Or(err, backup.ErrDamaged)
		}
		p.readAhead = chunk
		if err := backup.DecodeChunk(chunk, s); err != nil {
			return err
		}
	}
	return nil
}

func (*sharedRecords) Key(backup.Key) {}

func (s *sharedRecords) Token(last int64) {
	s.left--
	s.token = max(s.token, last)
}

func (s *sharedRecords) Script(source string, loaded bool) {
	s.left--
	if sha := script.SHA(source); !loaded {
		s.scripts.Use(sha, source)
	} else if s.scripts.Load(sha, source) != nil {
		warn("leaving out the script %s of %v: together the shards have more than a cluster can hold", sha, s.from.shard)
	}
}

func (s *sharedRecords) Library(source string) {
	s.left--
	if s.isSeen[source] {
		return
	}
	s.isSeen[source] = true
	if err := s.addLibrary(source); err != nil {
		warn("leaving out a library of %v: %v", s.from.shard, err)
	}
}

func (s *sharedRecords) addLibrary(source string) error {
	more, err := script.ReadLibraries(source)
	if err != nil {
		return err
	} else if s.libraries.Has(more[0].Name) {
		return fmt.Errorf("another shard has other code under the name %q", more[0].Name)
	}
	next, err := s.libraries.With(more)
	if err == nil {
		s.libraries = next
	}
	return err
}

func (s *sharedRecords) writeTo(to *backup.Chunker) {
	to.Token(s.token)
	for source, loaded := range s.scripts.All() {
		to.Script(source, loaded)
	}
	for _, library := range s.libraries.All() {
		to.Library(library.Source)
	}
}
