package admin

import (
	"crypto/rand"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/backup"
	"github.com/latchkey-kv/latchkey/server/local"
)

// endless is a node whose backups never end.
type endless struct{ Node }

func (endless) Figures() fsm.Figures { return fsm.Figures{} }

func (endless) Backup(backup.Scope) io.ReadCloser {
	r, w := io.Pipe()
	go func() { _, _ = io.Copy(w, rand.Reader) }()
	return r
}

var begin = []string{"RAFT.BACKUP", "BEGIN"}

func TestABackupNeedsAReadIndex(t *testing.T) {
	s := NewSession(endless{}, nil, local.Reply{}, func() error { return cluster.ErrTryAgain })
	if err := beginBackup(s, begin); !strings.HasPrefix(string(err), "TRYAGAIN") || s.backup != nil {
		t.Errorf("got %q, and the backup %v", err, s.backup)
	}
}

func TestABackupThatIsNotReadIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewSession(endless{}, nil, local.Reply{}, func() error { return nil })
		beginBackup(s, begin)
		for range 3 {
			time.Sleep(backupIdleTimeout - time.Second)
			if err := continueBackup(s, nil); err != "" {
				t.Fatal(err)
			}
		}
		time.Sleep(backupIdleTimeout + time.Second)
		if err := continueBackup(s, nil); !strings.Contains(string(err), "was dropped") {
			t.Errorf("got %q", err)
		}
	})
}
