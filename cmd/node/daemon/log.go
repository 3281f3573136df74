package daemon

import (
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/latchkey-kv/latchkey/internal/sys/logqueue"
)

// flushTimeout is how long a process that is ending waits for the reader of its log.
const flushTimeout = time.Second

// processLog is the node's log on standard error. Nothing that its reader does can stop
// the node or hold it up.
type processLog struct {
	hclog.Logger
	queue *logqueue.Queue
	// ending is taken by the first to end the process, and never released.
	ending sync.Mutex
}

func (f *flags) openLog() *processLog {
	// These come of writing to a pipe with no reader, and to a terminal from the background.
	signal.Ignore(syscall.SIGPIPE, syscall.SIGTTOU)
	l := &processLog{queue: logqueue.New()}
	l.Logger = hclog.New(&hclog.LoggerOptions{Name: f.ID, Level: hclog.LevelFromString(f.LogLevel), JSONFormat: f.LogJSON, Output: l.queue})
	go l.queue.Run(os.Stderr, func(lines int64) {
		l.Warn("lines of this log were dropped, as its reader did not take them", "lines", lines)
	})
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	go func() {
		for range hangUps {
			l.Info("ignoring SIGHUP: a restart takes up new settings, and SIGTERM stops the node")
		}
	}()
	return l
}

// close writes what is left, before the process ends.
func (l *processLog) close() {
	l.ending.Lock()
	l.queue.Flush(flushTimeout)
}

// fatal ends the process, and says why at any level of logging.
func (l *processLog) fatal(err error) {
	l.SetLevel(hclog.Error)
	l.close() // so that the reason waits behind no backlog
	l.Error("stopping: " + err.Error())
	l.queue.Flush(flushTimeout)
	os.Exit(1)
}
