package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// keepInterval is how often a shard that is waiting for its turn hears from the tool. After
// a minute of silence it would drop its backup or its restore.
const keepInterval = 5 * time.Second

// part is a backup of some slots that has begun on one shard, and so has its moment.
type part struct {
	shard  *shardView
	wanted *slot.Set
	clock  clockReading
	stream *backupStream
	// file has those of the wanted slots that the shard served at that moment.
	file *backup.Reader
	// readAhead is the last chunk that was read for the token and the scripts. It may have keys too.
	readAhead []byte
}

// parts is a backup of all the shards. No two have a slot in common.
type parts struct {
	list      []*part
	lastKept  time.Time
	isPartial bool
}

// open asks for each slot from the one shard that is thought to have it. A slot that was frozen, or
// had gone, is asked for again in the next round. A rebalance moves a slot only once, so this
// takes a few rounds however long that goes on.
func (p *parts) open(ctx context.Context, d *deployment) error {
	missing, lastGain := slot.SetOf(slot.All), time.Now()
	for {
		round, err := p.nextRound(d, missing)
		if err != nil {
			return err
		}
		failure := cmp.Or(eachAtOnce(round, func(next *part) error { return onShard(next.shard, next.open(ctx)) })...)
		for _, next := range round {
			if failure != nil || (next.file.Slots.IsEmpty() && len(p.list) > 0) {
				next.close()
				continue
			}
			p.list, missing, lastGain = append(p.list, next), missing.Without(next.file.Slots), time.Now()
		}
		switch {
		case failure != nil || missing.IsEmpty():
			return failure
		case time.Since(lastGain) > d.globals.Timeout && p.isPartial:
			warn("the backup lacks the slots %.200s, which no shard serves", missing)
			return nil
		case time.Since(lastGain) > d.globals.Timeout:
			return fmt.Errorf("%w (for %v no shard has served the slots %.200s: see 'latchkey shard status')", client.ErrUnavailable, d.globals.Timeout, missing)
		case !sleep(ctx, retryPause):
			return context.Cause(ctx)
		}
		if err := p.keep(p.list); err != nil {
			return err
		}
		d.refresh(ctx)
	}
}

// nextRound has the first part come from the shard that --addr names, with slots or without, for its users and settings.
func (p *parts) nextRound(d *deployment, missing *slot.Set) (round []*part, _ error) {
	for i, s := range d.entryFirst() {
		wanted := missing.Within(slot.SetOf(d.known.SlotsOf(s.ID)...))
		if isOptional := i > 0 || len(p.list) > 0; isOptional && (wanted.IsEmpty() || (s.err != nil && p.isPartial)) {
			continue
		} else if s.err != nil {
			return nil, fmt.Errorf("%v does not answer: %w", s, s.err)
		}
		round = append(round, &part{shard: s, wanted: wanted})
	}
	return round, nil
}

func (p *part) open(ctx context.Context) error {
	nodes := p.shard.nodes
	err := nodes.retry(ctx, func(c *redis.Client) (err error) {
		p.close()
		p.stream = &backupStream{ctx: ctx, conn: c.Conn(), timeout: nodes.timeout}
		if _, err = p.stream.call("BEGIN", "SLOTS", p.wanted.String()); err == nil {
			p.file, err = backup.Open(p.stream)
		}
		return err
	})
	if err != nil {
		return err
	} else if p.file.Slots == nil || !p.file.Slots.Without(p.wanted).IsEmpty() {
		return errors.New("the backup is not of the slots that were asked for")
	}
	p.clock, err = nodes.readClock(ctx)
	return err
}

func (p *part) close() {
	if p.stream != nil {
		_ = p.stream.conn.Close() // the node drops what has not been read after a minute, or once the tool exits
		p.stream = nil
	}
}

// keep must be called often, with the parts whose turn has not come.
func (p *parts) keep(waiting []*part) error {
	if time.Since(p.lastKept) < keepInterval {
		return nil
	}
	p.lastKept = time.Now()
	return cmp.Or(eachAtOnce(waiting, func(w *part) error {
		_, err := w.stream.call("KEEP")
		return onShard(w.shard, err)
	})...)
}

func (p *parts) close() {
	for _, each := range p.list {
		each.close()
	}
}
