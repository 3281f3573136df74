package cluster

import (
	"io"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// Backup returns a backup of this replica as it is now. It is encoded as it is
// read, while writes go on. Close may be called at any time, and must be.
func (n *Node) Backup() io.ReadCloser {
	var taken logical.Time
	n.Inspect(func(_ *fsm.Machine, now logical.Time) { taken = now })
	snapshot, release := n.replica.freeze()
	r, w := io.Pipe()
	b := backupReader{r, make(chan struct{})}
	go func() {
		defer close(b.done)
		defer release()
		w.CloseWithError(snapshot.WriteBackup(w, n.identity.Load().Cluster, taken))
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
