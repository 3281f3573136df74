package harness

import "syscall"

// childAttributes ends a child even when the test's cleanups never run, as after
// a timeout.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
