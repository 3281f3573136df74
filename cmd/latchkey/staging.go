package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

// pieceBytes keeps a log entry small, even for a chunk with one huge element. It
// is under the least that a cluster's limit on requests can be set to.
const pieceBytes = 512 * limits.KiB

var errOutcomeUnknown = errors.New("the last step was sent, but its outcome is not known: all of the data is in place, or none")

// commitRestore is the usual last step. The restore's name and its count of pieces are added to it.
var commitRestore = []any{"RAFT.RESTORE", "COMMIT"}

// stage sends the chunks that produce emits, and has commit swap them in if it
// succeeds. After any error but errOutcomeUnknown, the cluster's data is as it was.
func (f *failover) stage(ctx context.Context, mode string, commit []any, produce func(emit func(chunk []byte) error) error) error {
	return f.stageWithSetup(ctx, mode, commit, func(emit func([]byte) error) (*backup.Setup, error) { return nil, produce(emit) })
}

// stageWithSetup is stage, and also swaps in the setup that produce returns, if any.
func (f *failover) stageWithSetup(ctx context.Context, mode string, commit []any, produce func(emit func(chunk []byte) error) (*backup.Setup, error)) error {
	name, pieces := rand.Text(), 0
	if _, err := f.do(ctx, "RAFT.RESTORE", "BEGIN", name, mode); err != nil {
		return err
	}
	send := func(data []byte, isChunk bool) (err error) {
		for ; err == nil && len(data) > 0; pieces++ {
			piece := data[:min(len(data), pieceBytes)]
			args := []any{"RAFT.RESTORE", "STAGE", name, pieces, piece}
			if data = data[len(piece):]; len(data) > 0 || !isChunk {
				args = append(args, "MORE")
			}
			if err = context.Cause(ctx); err == nil {
				_, err = f.do(ctx, args...)
			}
		}
		return err
	}
	setup, err := produce(func(chunk []byte) error { return send(chunk, true) })
	if err == nil && setup != nil {
		commit, err = []any{"RAFT.RESTORE", "COMMITALL"}, send(setup.Encode(), false)
	}
	committing := err == nil
	if committing {
		_, err = f.do(ctx, slices.Concat(commit, []any{name, pieces})...)
	}
	// Ending it also stops a COMMIT that is still on its way. If this fails too,
	// the cluster drops what was staged by itself.
	reply, endErr := f.do(context.WithoutCancel(ctx), "RAFT.RESTORE", "END", name)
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
