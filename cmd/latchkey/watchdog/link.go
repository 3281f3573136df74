package watchdog

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
)

// order goes to the watchdog. The first one has the Deadline, the Grace and the MaxTime.
// An order can be held up for any time on its way, so its deadline cannot be a duration.
type order struct {
	Deadline bootclock.Instant
	Grace    time.Duration
	MaxTime  time.Duration
	Signal   syscall.Signal
	Stop     bool
}

// report comes from the watchdog: the command's Pid, and later the Outcome.
type report struct {
	Pid     int
	Outcome *Outcome
}

// Outcome is how a command ended.
type Outcome struct {
	// Began is no earlier than the command's start. It is zero if there was none.
	Began time.Time `json:"-"`
	// Signal is what killed the command. If it is 0, Status is its exit status.
	Signal syscall.Signal
	Status int
	// StartError is why the command could not be started, if it is not 0.
	StartError syscall.Errno
	// Stopped means that the command did not end by itself before the deadline.
	Stopped bool
	// Unwatched means that it was stopped because the watchdog died.
	Unwatched bool
	// TimedOut means that the command was ended for its MaxTime. It is then not Stopped.
	TimedOut bool
	// Survivors are the processes that SIGKILL did not end.
	Survivors []int
}

// relayed are the signals that are meant for the command.
var relayed = []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}

// CatchSignals delivers the signals that are meant for the command. One that is
// ignored, as under nohup, stays so, and the command inherits that.
func CatchSignals() <-chan os.Signal {
	caught := make(chan os.Signal, len(relayed))
	for _, s := range relayed {
		if !signal.Ignored(s) {
			signal.Notify(caught, s)
		}
	}
	return caught
}
