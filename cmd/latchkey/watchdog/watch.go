package watchdog

import (
	"encoding/json"
	"errors"
	"math"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
)

const (
	// processName does not have "latchkey" in it, so that whoever kills that by
	// name leaves the watchdog to do its work.
	processName = "lock-watchdog"
	// strayGrace bounds how long the children of a killed command delay its end.
	strayGrace = 500 * time.Millisecond
)

// Main returns at once, unless Start has made this process a watchdog. Its
// arguments are then the link's descriptor, the command's path and its arguments.
func Main() {
	if os.Args[0] != processName || len(os.Args) < 4 {
		return
	}
	runtime.LockOSThread() // to Linux, the command's parent is this thread
	nameProcess(processName)
	fd, _ := strconv.Atoi(os.Args[1])
	syscall.CloseOnExec(fd)
	link := os.NewFile(uintptr(fd), "link")
	w := watcher{orders: make(chan order), reports: json.NewEncoder(link), exits: make(chan os.Signal, 1)}
	go func() {
		defer close(w.orders)
		for decoder := json.NewDecoder(link); ; {
			var o order
			if decoder.Decode(&o) != nil {
				return
			}
			w.orders <- o
		}
	}()
	outcome := w.run(os.Args[2], os.Args[3:])
	_ = w.reports.Encode(report{Outcome: &outcome}) // nobody may be left to tell
	os.Exit(0)
}

// watcher is the watchdog's side of a Job.
type watcher struct {
	orders  chan order // closed when latchkey is gone
	reports *json.Encoder
	exits   chan os.Signal

	deadline bootclock.Instant
	grace    time.Duration
	// timeUp is when the command has had its MaxTime. Unlike the deadline, it never moves.
	timeUp bootclock.Instant
}

func (w *watcher) run(path string, args []string) Outcome {
	// Until it leaves the group, the watchdog gets what the command would.
	early := CatchSignals()
	signal.Notify(w.exits, syscall.SIGCHLD)
	first := <-w.orders
	w.deadline, w.grace = first.Deadline, first.Grace
	err := adoptOrphans()
	if s, ok := pending(early); ok {
		return Outcome{Signal: s}
	}
	if w.deadline.Until() <= w.grace {
		return Outcome{Stopped: true}
	}
	var pid int
	if err == nil {
		pid, err = spawn(path, args)
	}
	if err != nil {
		errno := syscall.EINVAL
		errors.As(err, &errno)
		return Outcome{StartError: errno}
	}
	// One that came during the spawn may have missed the command. To send it twice, to a
	// command that has only just begun, does less harm than to lose it.
	if s, ok := pending(early); ok {
		_ = syscall.Kill(pid, s)
	}
	w.timeUp = math.MaxInt64
	if first.MaxTime > 0 {
		w.timeUp = bootclock.Now().Add(first.MaxTime)
	}
	_, _ = syscall.Setsid() // fails only in the leader of a group, which this is not
	_ = w.reports.Encode(report{Pid: pid})
	return w.watch(newFamily(pid))
}

// pending returns a signal that this process has had, even if Go is yet to deliver it.
func pending(caught <-chan os.Signal) (syscall.Signal, bool) {
	flush := make(chan os.Signal, 1)
	signal.Notify(flush, syscall.SIGCHLD)
	signal.Stop(flush) // which waits for the deliveries that are under way
	if len(caught) == 0 {
		return 0, false
	}
	return (<-caught).(syscall.Signal), true
}

// spawn gives a script with no #! line to the shell, as execvp does.
func spawn(path string, args []string) (pid int, err error) {
	attributes := &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}, Sys: diesWithParent()}
	pid, err = syscall.ForkExec(path, args, attributes)
	if errors.Is(err, syscall.ENOEXEC) {
		return syscall.ForkExec(shell, append([]string{shell, path}, args[1:]...), attributes)
	}
	return pid, err
}

func (w *watcher) watch(f *family) Outcome {
	for stop := false; ; {
		select {
		case o, open := <-w.orders:
			w.deadline, stop = max(w.deadline, o.Deadline), o.Stop || !open
			if o.Signal != 0 {
				_ = syscall.Kill(f.head, o.Signal) // it has not been reaped, so the pid is still its own
			}
		case <-w.exits:
		case <-time.After(min(w.deadline.Until()-w.grace, w.timeUp.Until(), bootclock.PollEvery)):
		}
		f.reap()
		switch left := w.deadline.Until(); {
		case f.status != nil && left > 0:
			return w.afterExit(f)
		case w.timeUp.Until() <= 0 && left > 0:
			return Outcome{TimedOut: true, Survivors: f.end(min(w.grace, left))}
		case stop || left <= w.grace:
			return Outcome{Stopped: true, Survivors: f.end(min(w.grace, left))}
		}
	}
}

// afterExit ends what a killed command has left half done. What a command leaves
// running when it exits by itself, such as a daemon, it meant to.
func (w *watcher) afterExit(f *family) Outcome {
	outcome := Outcome{Status: f.status.ExitStatus()}
	if f.status.Signaled() {
		outcome = Outcome{Signal: f.status.Signal()}
	}
	const signalled, signals = 128, 32 // how a shell reports death by a signal
	if outcome.Signal != 0 || (outcome.Status > signalled && outcome.Status < signalled+signals) {
		outcome.Survivors = f.end(min(w.grace, strayGrace, w.deadline.Until()))
	}
	return outcome
}
