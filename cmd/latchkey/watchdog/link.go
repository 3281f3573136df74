package watchdog

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// instant is a time on a clock that all of a machine's processes share. An order
// can be held up for any time on its way, so it cannot carry a duration.
type instant time.Duration

func now() instant {
	var t unix.Timespec
	if err := unix.ClockGettime(sharedClock, &t); err != nil {
		panic(err) // only for a clock that does not exist
	}
	return instant(t.Nano())
}

// instantOf reads the shared clock first, so that a pause between the two
// readings makes the result early, never late.
func instantOf(t time.Time) instant {
	base := now()
	return base.add(time.Until(t))
}

func (i instant) add(d time.Duration) instant { return i + instant(d) }

func (i instant) until() time.Duration { return time.Duration(i - now()) }

// order goes to the watchdog. The first one has the Deadline and the Grace.
type order struct {
	Deadline instant
	Grace    time.Duration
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
	// Signal is what killed the command. If it is 0, Status is its exit status.
	Signal syscall.Signal
	Status int
	// StartError is why the command could not be started, if it is not 0.
	StartError syscall.Errno
	// Stopped means that the command did not end by itself before the deadline.
	Stopped bool
	// Unwatched means that it was stopped because the watchdog died.
	Unwatched bool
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
