package watchdog

import (
	"bytes"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// ownPath holds even if the program's file was replaced during a long wait. It
// fails where /proc is missing, without which no child could be found.
func ownPath() (string, error) {
	const path = "/proc/self/exe"
	_, err := os.Stat(path)
	return path, err
}

func nameProcess(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// adoptOrphans keeps every descendant one, even a daemon that forks twice.
func adoptOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// diesWithParent is for when latchkey and the watchdog are killed together.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

func parentsByPid() map[int]int {
	parents := map[int]int{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// It reads "PID (NAME) STATE PARENT …", and a name may have anything in it.
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 {
			parents[pid], _ = strconv.Atoi(string(fields[1]))
		}
	}
	return parents
}
