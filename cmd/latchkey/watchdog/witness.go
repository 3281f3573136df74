package watchdog

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
)

const shell = "/bin/sh"

// witness tells a signal to the whole process group, as from a terminal, from one
// to this process alone. Go does not say who sent a signal, so the witness is one
// more member of the group, which exits with the number of the first that it gets.
type witness struct {
	*exec.Cmd
	input io.Closer
}

// summon returns nil on a system with no shell. Every signal is then passed on.
func summon() *witness {
	var script strings.Builder
	for _, s := range relayed {
		fmt.Fprintf(&script, "trap 'exit %d' %[1]d; ", int(s))
	}
	cmd := exec.Command(shell, "-c", script.String()+"read line; exit 0")
	cmd.Env = []string{}
	input, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return nil
	}
	return &witness{cmd, input}
}

// dismiss ends the witness, and returns the signal that it had, or 0. One that
// is pending is handled before the end of the input is.
func (w *witness) dismiss() syscall.Signal {
	if w == nil {
		return 0
	}
	_ = w.input.Close()
	_ = w.Process.Signal(syscall.SIGCONT)
	if _ = w.Wait(); w.ProcessState == nil {
		return 0 // it was ended with the command's family
	}
	status := w.ProcessState.Sys().(syscall.WaitStatus)
	if status.Signaled() {
		return status.Signal() // before its traps were set
	}
	return syscall.Signal(status.ExitStatus())
}
