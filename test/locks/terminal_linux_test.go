package locks

import (
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// inTerminal runs a bash script on a terminal that echoes nothing.
func inTerminal(t *testing.T, script string) *runner {
	t.Helper()
	if _, err := exec.LookPath("bash"); err != nil {
		realredis.Missing(t, "bash")
	}
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		realredis.Missing(t, "/dev/ptmx")
	}
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	if err != nil || unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0) != nil {
		t.Fatal("the terminal cannot be unlocked")
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	cmd := exec.Command("bash", "-c", "stty -echo noflsh; "+script)
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = environ(t, shared.Addr), terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	return follow(t, cmd, os.NewFile(uintptr(fd), "terminal"))
}

func (r *runner) press(keys string) { _, _ = r.output.WriteString(keys) }

func TestTheCommandHasTheTerminalAndCanBeSuspended(t *testing.T) {
	t.Parallel()
	r := inTerminal(t, `set -m; `+run+`-- sh -c 'echo ready; read x; echo "read $x"; exit 3'; echo "suspended $?"; fg >/dev/null`)
	r.expect("ready")
	r.press("\x1a")
	want(t, r.expect("suspended "), "148")
	r.press("typed\n")
	r.ends(3, "read typed")
}

func TestAPagerAfterTheCommandHasTheTerminalToo(t *testing.T) {
	t.Parallel()
	r := inTerminal(t, `set -m; `+run+`-- yes | { read x; echo ready; read x </dev/tty; echo "read $x"; }`)
	r.expect("ready")
	r.press("typed\n")
	r.ends(0, "read typed")
}

func TestCtrlCStopsTheScriptAndReleasesTheLock(t *testing.T) {
	t.Parallel()
	r := inTerminal(t, run+`-- sh -c 'echo ready; exec cat'; echo the script goes on`)
	r.expect("ready")
	r.press("\x03")
	output, status := r.end()
	if strings.TrimPrefix(output, "^C") != "" || status != -1 { // some kernels echo it regardless
		t.Fatalf("the script ended with status %d and output %q", status, output)
	}
	awaitClaims(t, dial(t, shared.Addr), t.Name(), 0, 0)
}

func TestCtrlCIsNotLostWhileTheCommandIsStarting(t *testing.T) {
	t.Parallel()
	for delay := time.Duration(0); delay < 20*time.Millisecond; delay += 250 * time.Microsecond {
		cmd := exec.Command(harness.ToolBinary(t), "run", rand.Text(), "--", "sleep", "600")
		cmd.Env, cmd.SysProcAttr = environ(t, shared.Addr), &syscall.SysProcAttr{Setsid: true}
		r := launch(t, cmd)
		time.Sleep(delay)
		r.signalGroup(syscall.SIGINT)
		if output, status := r.end(); output != "" || status != -1 && status != 130 {
			t.Fatalf("after %v, it ended with status %d and output %q", delay, status, output)
		}
	}
}
