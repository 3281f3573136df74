package cluster

import (
	"io"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/backup"
)

// Snapshot takes a snapshot now, and compacts the log.
func (n *Node) Snapshot() error {
	if raft := n.raft.Load(); raft != nil {
		return raft.Snapshot()
	}
	return errStarting
}

// Digest returns this replica's index, and a hash of its whole state there.
// Writes go on while it is computed.
func (n *Node) Digest() (fsm.Index, string) {
	snapshot, release := n.replica.Freeze()
	defer release()
	return snapshot.Progress.Index, snapshot.Digest()
}

// DigestAt is Digest for the state at a mark that this node has applied. It
// answers once for each mark.
func (n *Node) DigestAt(name string) (fsm.Index, string, error) {
	snapshot, err := n.replica.TakeMark(name)
	if err != nil {
		return 0, "", err
	}
	return snapshot.Progress.Index, snapshot.Digest(), nil
}

// Backup returns a backup of this replica as it is now. It is encoded as it is
// read, while writes go on. Close may be called at any time, and must be.
func (n *Node) Backup(scope backup.Scope) io.ReadCloser {
	taken := n.replica.Now()
	snapshot, release := n.replica.Freeze()
	r, w := io.Pipe()
	b := backupReader{r, make(chan struct{})}
	go func() {
		defer close(b.done)
		defer release()
		w.CloseWithError(snapshot.WriteBackup(w, n.self.Identity().Cluster, taken, scope))
	}()
	return b
}

type backupReader struct {
	*io.PipeReader
	done chan struct{}
}

func (b backupReader) Close() error {
	err := b.PipeReader.Close()
	<-b.done
	return err
}
