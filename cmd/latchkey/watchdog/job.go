package watchdog

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
)

// startPatience is how long a watchdog may take to report the command's start. It can
// be stopped just before it does, with the command already running.
const startPatience = 5 * time.Second

// Command says what to run, and until when.
type Command struct {
	Path string
	// Args starts with the command's name. Env is added to this process's own.
	Args, Env []string
	// The command gets SIGKILL at Deadline, and SIGTERM Grace before it.
	Deadline time.Time
	Grace    time.Duration
	// MaxTime, if above 0, is how long after its start the command gets SIGTERM, wherever
	// the deadline has moved. SIGKILL follows after Grace.
	MaxTime time.Duration
}

// Job is a command under a watchdog. Its methods are for one goroutine, in a
// program that has no other children.
type Job struct {
	deadline bootclock.Instant
	grace    time.Duration
	maxTime  time.Duration
	watchdog *exec.Cmd
	orders   *json.Encoder
	witness  *witness
	done     chan Outcome
	// witnessed has the signals to the group that this process has yet to catch: two
	// that come close together can reach it in either order.
	witnessed map[syscall.Signal]bool
	// interrupted means that the whole group has had SIGINT.
	interrupted bool
}

// Start starts a watchdog, which starts the command. The program's main function
// must begin with Main.
func Start(c Command) (*Job, error) {
	deadline := bootclock.At(c.Deadline)
	self, err := ownPath()
	if err != nil {
		return nil, err
	}
	if err := adoptOrphans(); err != nil {
		return nil, err
	}
	j := &Job{
		deadline: deadline, grace: c.Grace, maxTime: c.MaxTime,
		witness: summon(), witnessed: map[syscall.Signal]bool{}, done: make(chan Outcome, 1),
	}
	// The far end is inherited under its own number. ExtraFiles would put it in
	// the place of a descriptor that the command is meant to get, as with 3<file.
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(ends[0])
	link := os.NewFile(uintptr(ends[0]), "link")
	j.orders = json.NewEncoder(link)
	j.watchdog = &exec.Cmd{
		Path: self, Args: append([]string{processName, strconv.Itoa(ends[1]), c.Path}, c.Args...),
		Env: append(os.Environ(), c.Env...), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr,
	}
	err = j.watchdog.Start()
	_ = unix.Close(ends[1]) // before a witness can inherit it, and hide the watchdog's death
	if err != nil {
		return nil, fmt.Errorf("starting the watchdog: %w", err)
	}
	// The command starts at the first order. It has had none of the signals that were
	// witnessed until now, so those must be relayed.
	j.replaceWitness()
	j.order(order{Deadline: deadline, Grace: c.Grace, MaxTime: c.MaxTime})
	go func() { j.done <- j.await(json.NewDecoder(link)) }()
	return j, nil
}

func (j *Job) await(reports *json.Decoder) Outcome {
	var r report
	var pid int
	var began time.Time
	ordered, cancel := time.Now(), j.enforceMaxTime(startPatience)
	for r.Outcome == nil && reports.Decode(&r) == nil {
		if r.Pid != 0 {
			pid, began = r.Pid, time.Now()
			cancel()
			j.enforceMaxTime(0)
		}
	}
	_ = j.watchdog.Wait() // its report says more than its status
	if r.Outcome != nil {
		r.Outcome.Began = began
		return *r.Outcome
	}
	if state := j.watchdog.ProcessState; state != nil {
		// It catches these before it starts the command.
		if s := state.Sys().(syscall.WaitStatus).Signal(); slices.Contains(relayed, s) {
			return Outcome{Signal: s}
		}
	}
	if j.maxTime > 0 && time.Since(ordered) >= j.maxTime {
		return Outcome{Began: began, TimedOut: true, Survivors: newFamily(pid).end(0)}
	}
	return Outcome{Began: began, Stopped: true, Unwatched: true, Survivors: newFamily(pid).end(0)}
}

// enforceMaxTime backs the watchdog up, for a command that starts within some time from now.
func (j *Job) enforceMaxTime(startsIn time.Duration) (cancel func()) {
	if j.maxTime == 0 {
		return func() {}
	}
	timer := j.takeOverAfter(startsIn + j.maxTime + j.grace)
	return func() { timer.Stop() }
}

// takeOverAfter kills a watchdog that has not ended the command in the time that this
// should take, since it may be stopped itself. Once it is dead, await does its work.
func (j *Job) takeOverAfter(d time.Duration) *time.Timer {
	return time.AfterFunc(d+j.grace/4, func() { _ = j.watchdog.Process.Kill() })
}

// order cannot fail unless the watchdog is gone, which await finds out.
func (j *Job) order(o order) { _ = j.orders.Encode(o) }

// Done delivers the outcome, once the command is dead.
func (j *Job) Done() <-chan Outcome { return j.done }

// Extend moves the deadline on.
func (j *Job) Extend(deadline time.Time) {
	j.deadline = bootclock.At(deadline)
	j.order(order{Deadline: j.deadline})
}

// Stop ends the command and its children now, with SIGTERM and then SIGKILL.
func (j *Job) Stop() {
	j.takeOverAfter(max(min(j.grace, j.deadline.Until()), 0))
	j.order(order{Stop: true})
}

// Relay passes on a signal that this process has caught, unless the command has
// had it too. To many programs a second SIGINT means to skip their cleaning up.
func (j *Job) Relay(s syscall.Signal) {
	j.witnessed[j.replaceWitness()] = true
	if !j.witnessed[s] {
		j.order(order{Signal: s})
	}
	delete(j.witnessed, s)
}

// replaceWitness returns the signal that the old witness had, or 0.
func (j *Job) replaceWitness() syscall.Signal {
	seen := j.witness.dismiss()
	j.witness = summon()
	j.interrupted = j.interrupted || seen == syscall.SIGINT
	return seen
}

// Close follows Done. It reports whether the whole process group has had SIGINT,
// as it does from Ctrl-C.
func (j *Job) Close() (interrupted bool) {
	return j.witness.dismiss() == syscall.SIGINT || j.interrupted
}
