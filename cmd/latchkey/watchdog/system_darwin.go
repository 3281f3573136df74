package watchdog

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownPath() (string, error) { return os.Executable() }

// macOS has no way to do these three.

func nameProcess(string) {}

func adoptOrphans() error { return nil }

func diesWithParent() *syscall.SysProcAttr { return nil }

func parentsByPid() map[int]int {
	parents := map[int]int{}
	processes, _ := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, p := range processes {
		parents[int(p.Proc.P_pid)] = int(p.Eproc.Ppid)
	}
	return parents
}
