package harness

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Process is a program that lives no longer than its test.
type Process struct {
	t      T
	cmd    *exec.Cmd
	exited chan struct{}
}

// Spawn starts a program, and kills it when the test ends.
func Spawn(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := spawn(t, cmd)
	t.Cleanup(p.Kill)
	return p
}

func spawn(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, exited: make(chan struct{})}
	cmd.SysProcAttr = childAttributes()
	cmd.WaitDelay = time.Second // a grandchild may hold the output open
	started := make(chan error)
	go func() {
		// To Linux the parent is the thread that forked, so that must stay.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // the outcome is in cmd.ProcessState
		}
	}()
	if err := <-started; err != nil {
		t.Fatalf("starting %s: %v", cmd.Path, err)
	}
	return p
}

// Run runs a program to its end. It returns what it printed, on both streams,
// and its exit status.
func Run(t T, cmd *exec.Cmd) (output string, status int) {
	t.Helper()
	var out strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &out
	status = Spawn(t, cmd).Wait()
	return out.String(), status
}

// Environ returns this program's environment without Latchkey's own variables,
// which would change what is tested, and with any extra ones.
func Environ(extra ...string) []string {
	own := func(variable string) bool { return strings.HasPrefix(variable, "LATCHKEY_") }
	return append(slices.DeleteFunc(os.Environ(), own), extra...)
}

// Pid returns the process's id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Running reports whether the process has yet to exit.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill sends SIGKILL and waits for the process's death.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Wait returns the exit status, which is -1 after death by a signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.Signal(syscall.SIGQUIT) // a Go program then prints where it hangs
		time.Sleep(time.Second)
		p.Kill()
		p.t.Errorf("%s did not exit", p.cmd)
	}
	return p.cmd.ProcessState.ExitCode()
}
