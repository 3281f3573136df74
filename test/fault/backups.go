package fault

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"
)

// backups writes a chain of keys, each only once the one before is acknowledged.
// So a backup of one moment has the chain up to some link, with no gap.
type backups struct {
	*round
	acknowledged atomic.Int64
	attempts     []*attempt
}

// attempt is one backup, which writes to a folder of its own.
type attempt struct {
	file string
	// least is how many links were acknowledged when it began, and most how many
	// may have been sent when it ended.
	least, most int64
	err         error
}

func newBackups(r *round) workload {
	r.backups = &backups{round: r}
	return r.backups
}

func link(number int64) string { return "link-" + strconv.FormatInt(number, 10) }

func (b *backups) start() {
	b.spawn(func(random *rand.Rand) {
		for b.think(random, 1) {
			c, next := b.connect(oneOf(random, b.nodes...), hasty), b.acknowledged.Load()
			if c.do("SET", link(next), link(next)).outcome == answered {
				b.acknowledged.Add(1)
			}
			c.close()
		}
	})
}

// begin starts a backup, and does not wait for it.
func (b *backups) begin() *attempt {
	a := &attempt{file: filepath.Join(b.trial.TempDir(), "backup"), least: b.acknowledged.Load()}
	b.attempts = append(b.attempts, a)
	b.working.Go(func() {
		a.err = b.cluster.Backup(a.file)
		a.most = b.acknowledged.Load() + 1
		b.journal.note(b.now(), "the backup to %s has ended, with error %v", a.file, a.err)
	})
	return a
}

func (b *backups) check() (restored int) {
	last := b.begin()
	b.working.Wait()
	if last.err != nil {
		b.violated("backups", "with no fault, a backup failed with %v", last.err)
	}
	for _, a := range b.attempts {
		if a.err != nil {
			if left, _ := os.ReadDir(filepath.Dir(a.file)); len(left) > 0 {
				b.violated("backups", "the backup to %s failed, and left %v", a.file, left)
			}
		} else if target, err := b.cluster.Restore(a.file); err != nil {
			b.violated("backups", "restoring %s failed with %v", a.file, err)
		} else {
			b.checkChain(a, target)
			restored++
		}
	}
	return restored
}

func (b *backups) checkChain(a *attempt, target *Node) {
	restored := b.connect(target, patient)
	defer restored.close()
	length := int64(len(restored.retry("KEYS", "link-*").Items))
	if length < a.least || length > a.most {
		b.violated("backups", "%s has %d links, not from %d to %d", a.file, length, a.least, a.most)
	}
	var chain []string
	for number := range length {
		chain = append(chain, link(number))
	}
	if length > 0 && plain(restored.retry(slices.Concat([]string{"MGET"}, chain)...).Value) != bracket(chain...) {
		b.violated("backups", "%s has a gap or a wrong value among its %d links", a.file, length)
	}
}
