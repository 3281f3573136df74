package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/internal/redis/slot"
)

// pieceBytes keeps a log entry small, even for a chunk with one huge element. It
// is under the least that a cluster's limit on requests can be set to.
const pieceBytes = 512 * limits.KiB

var errOutcomeUnknown = errors.New("the last step was sent, but its outcome is not known: all of the data is in place, or none")

// commitRestore is the usual last step. The restore's name and its count of pieces are added to it.
var commitRestore = []any{"RAFT.RESTORE", "COMMIT"}

// producer emits chunks, and returns the setup that is to be swapped in with them, if any.
type producer func(emit func(chunk []byte) error) (*backup.Setup, error)

// stageWithSetup sends what produce gives, and has commit swap it in if that
// succeeds. After any error but errOutcomeUnknown, the cluster's data is as it was.
func (f *failover) stageWithSetup(ctx context.Context, mode string, commit []any, produce producer) error {
	return newStaging(f, commit).run(ctx, mode, produce)
}

// staging is one restore on one cluster.
type staging struct {
	nodes *failover
	// slots is nil but on a shard.
	slots  *slot.Set
	name   string
	pieces int
	commit []any
}

func newStaging(nodes *failover, commit []any) *staging {
	return &staging{nodes: nodes, name: rand.Text(), commit: commit}
}

func (s *staging) run(ctx context.Context, mode string, produce producer) error {
	if err := s.begin(ctx, mode); err != nil {
		return err
	}
	setup, err := produce(func(chunk []byte) error { return s.send(ctx, chunk, true) })
	if err == nil && setup != nil {
		err = s.sendSetup(ctx, setup)
	}
	return s.finish(ctx, err)
}

func (s *staging) begin(ctx context.Context, mode string) (err error) {
	if s.slots == nil {
		_, err = s.nodes.do(ctx, "RAFT.RESTORE", "BEGIN", s.name, mode)
	} else {
		_, err = s.nodes.do(ctx, "RAFT.RESTORE", "BEGINSLOTS", s.name, mode, s.slots.String())
	}
	return err
}

func (s *staging) send(ctx context.Context, data []byte, isChunk bool) (err error) {
	for ; err == nil && len(data) > 0; s.pieces++ {
		piece := data[:min(len(data), pieceBytes)]
		args := []any{"RAFT.RESTORE", "STAGE", s.name, s.pieces, piece}
		if data = data[len(piece):]; len(data) > 0 || !isChunk {
			args = append(args, "MORE")
		}
		if err = context.Cause(ctx); err == nil {
			_, err = s.nodes.do(ctx, args...)
		}
	}
	return err
}

func (s *staging) sendSetup(ctx context.Context, setup *backup.Setup) error {
	s.commit = []any{"RAFT.RESTORE", "COMMITALL"}
	return s.send(ctx, setup.Encode(), false)
}

// finish commits, unless it is given an error.
func (s *staging) finish(ctx context.Context, err error) error {
	committing := err == nil
	if committing {
		_, err = s.nodes.do(ctx, slices.Concat(s.commit, []any{s.name, s.pieces})...)
	}
	// Ending it also stops a COMMIT that is still on its way. If this fails too,
	// the cluster drops what was staged by itself.
	reply, endErr := s.nodes.do(context.WithoutCancel(ctx), "RAFT.RESTORE", "END", s.name)
	switch {
	case err == nil || !committing:
		return err
	case endErr != nil:
		return fmt.Errorf("%w (%w)", errOutcomeUnknown, err)
	case reply.Val() == int64(1):
		return nil
	}
	return err
}
