package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/latchkey-kv/latchkey/internal/backup"
)

// replace is a restore whose chunks come from the source. All is built aside, and is
// swapped in only if all could be taken, so a failure leaves the cluster as it was.
func (i *importer) replace(ctx context.Context, read reading) error {
	err := i.stageAll(ctx, "REPLACE", commitRestore, func(to destination) error { return read(ctx, to) })
	if errors.Is(err, errIncomplete) {
		err = fmt.Errorf("%w. To do without those, run FLUSHALL and import with no flag", err)
	}
	if err != nil && !errors.Is(err, errOutcomeUnknown) {
		return fmt.Errorf("nothing was imported, and the cluster's data is as it was: %w", err)
	}
	return err
}

var errIncomplete = errors.New("--replace and --follow take everything or nothing")

func (i *importer) stageAll(ctx context.Context, mode string, commit []any, read func(destination) error) error {
	return i.stage(ctx, mode, commit, func(emit func([]byte) error) (*backup.Setup, error) {
		// After a refusal the rest is only read, to name all that cannot be taken.
		r := &replacer{tally: &i.tally}
		r.chunker = backup.NewChunker(func(chunk []byte) error {
			if r.spoiled || i.refused > 0 {
				return nil
			}
			return emit(chunk)
		})
		r.chunker.Token(0) // a restore needs one chunk, even from an empty source
		if err := read(r); err != nil {
			return nil, err
		}
		if i.refused > 0 {
			return nil, fmt.Errorf("%w: see the %s above", errIncomplete, counted(i.refused, "line", "lines"))
		}
		return nil, r.chunker.Flush()
	})
}

type replacer struct {
	chunker *backup.Chunker
	tally   *tally
	// spoiled means that the chunker has had a part of a key that cannot be taken.
	spoiled bool
}

func (r *replacer) putKeys(_ context.Context, db int, keys []*dumped) error {
	for _, key := range keys {
		key.err = key.describe(db, r.chunker)
		r.spoiled = r.spoiled || key.err != nil
		r.tally.keys++
		// The cluster may refuse a large key, and only now is it known which that was.
		if key.isLarge() && r.chunker.Err() == nil && r.chunker.Flush() != nil {
			return fmt.Errorf("staging %q in database %d: %w", key.name, db, r.chunker.Err())
		}
	}
	return r.chunker.Err()
}

func (r *replacer) putLibrary(_ context.Context, source string) error {
	if err := r.chunker.Flush(); err != nil {
		return fmt.Errorf("staging: %w", err) // wrapped, as it is not about this library
	}
	r.chunker.Library(source)
	r.tally.libraries++
	return r.chunker.Err()
}
