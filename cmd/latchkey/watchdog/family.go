package watchdog

import (
	"errors"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/latchkey-kv/latchkey/internal/sys/bootclock"
)

const (
	// censusEvery is how often a family that is being ended is counted.
	censusEvery = 10 * time.Millisecond
	// killPatience is how long SIGKILL is given. It does nothing to a process of
	// another user, or to one that is stuck in the kernel.
	killPatience = 5 * time.Second
)

// family is a command and every other descendant of this process.
type family struct {
	head int
	// status is nil until head has been reaped.
	status *syscall.WaitStatus
	// known is the last census. Where orphans are not adopted, it is the only
	// way to a process whose parent has died since.
	known []int
}

func newFamily(head int) *family { return &family{head: head} }

// reap collects the children that have exited, and reports whether any is left.
func (f *family) reap() (parent bool) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case pid <= 0:
			return err == nil
		case pid == f.head:
			f.status = &status
		}
	}
}

// census returns the members that exist now, parents first.
func (f *family) census() []int {
	parents := parentsByPid()
	children := map[int][]int{}
	for pid, parent := range parents {
		children[parent] = append(children[parent], pid)
	}
	var found []int
	seen := map[int]bool{}
	add := func(pids ...int) {
		for _, pid := range pids {
			if !seen[pid] {
				seen[pid], found = true, append(found, pid)
			}
		}
	}
	// The head is named outright, in case the list of processes is hidden.
	if f.head != 0 && f.status == nil && !errors.Is(syscall.Kill(f.head, 0), syscall.ESRCH) {
		add(f.head)
	}
	add(children[os.Getpid()]...)
	add(slices.DeleteFunc(f.known, func(pid int) bool { return parents[pid] == 0 })...)
	for i := 0; i < len(found); i++ {
		add(children[found[i]]...)
	}
	f.known = found
	return found
}

// end sends SIGTERM, and SIGKILL after a grace. It returns once all are dead, or
// else with those that cannot be killed.
func (f *family) end(grace time.Duration) (survivors []int) {
	killAt := bootclock.Now().Add(grace)
	if grace > 0 {
		// A process that is stopped handles no signal.
		send(f.census(), syscall.SIGTERM, syscall.SIGCONT)
	}
	for giveUp := bootclock.Now().Add(max(grace, 0) + killPatience); ; {
		// A census takes time, so the last one's members do not wait for it.
		if killAt.Until() <= 0 {
			send(f.known, syscall.SIGKILL)
		}
		// It can also miss a process that forks meanwhile, and reap cannot.
		parent, members := f.reap(), f.census()
		switch left := killAt.Until(); {
		case !parent && len(members) == 0, giveUp.Until() < 0:
			return members
		case left > 0:
			time.Sleep(min(left, censusEvery))
		default:
			send(members, syscall.SIGKILL)
			time.Sleep(censusEvery)
		}
	}
}

func send(pids []int, signals ...syscall.Signal) {
	for _, pid := range pids {
		for _, s := range signals {
			_ = syscall.Kill(pid, s) // the next census tells how it went
		}
	}
}
