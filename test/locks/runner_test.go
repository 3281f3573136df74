package locks

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// environ has latchkey on the PATH, and aimed at some nodes.
func environ(t *testing.T, addrs ...string) []string {
	return harness.Environ(
		"PATH="+filepath.Dir(harness.ToolBinary(t))+":"+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0",
		"LATCHKEY_ADDR="+strings.Join(addrs, ","), "LATCHKEY_TIMEOUT="+harness.Patience.String(), "LOCK="+t.Name(),
	)
}

// shell runs a script in a session of its own, in which $LOCK is the test's name.
func shell(t *testing.T, script string, addrs ...string) *exec.Cmd {
	cmd := exec.Command("sh", "-c", script)
	cmd.Env, cmd.Dir = environ(t, addrs...), t.TempDir()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

// runner is a process whose output a test follows.
type runner struct {
	t      *testing.T
	cmd    *exec.Cmd
	output *os.File
	lines  *bufio.Reader
}

// start runs a script against the shared node.
func start(t *testing.T, script string) *runner {
	t.Helper()
	return launch(t, shell(t, script, shared.Addr))
}

func launch(t *testing.T, cmd *exec.Cmd) *runner {
	t.Helper()
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer input.Close()
	cmd.Stdout, cmd.Stderr = input, input
	return follow(t, cmd, output)
}

func follow(t *testing.T, cmd *exec.Cmd, output *os.File) *runner {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	r := &runner{t, cmd, output, bufio.NewReader(output)}
	t.Cleanup(func() {
		if output.Close(); cmd.ProcessState == nil {
			r.signalGroup(syscall.SIGKILL)
			_ = cmd.Wait()
		}
	})
	return r
}

func (r *runner) signal(s syscall.Signal)      { _ = r.cmd.Process.Signal(s) }
func (r *runner) signalGroup(s syscall.Signal) { _ = syscall.Kill(-r.cmd.Process.Pid, s) }

// line returns the next line of output, or "" at its end.
func (r *runner) line() string {
	r.t.Helper()
	_ = r.output.SetReadDeadline(time.Now().Add(harness.Patience))
	line, err := r.lines.ReadString('\n')
	if errors.Is(err, os.ErrDeadlineExceeded) {
		r.t.Fatalf("gave up waiting for output after %q", line)
	}
	// A loaded machine can take more than its second over a release.
	if strings.Contains(line, "is not confirmed") {
		return r.line()
	}
	return line
}

// expect skips to the line that has some text in it, and returns what follows that.
func (r *runner) expect(text string) string {
	r.t.Helper()
	var skipped string
	for line := r.line(); line != ""; line = r.line() {
		if _, rest, found := strings.Cut(line, text); found {
			return strings.TrimSpace(rest)
		}
		skipped += line
	}
	r.t.Fatalf("%q is not in the output:\n%s", text, skipped)
	return ""
}

// pid reads the number after a label.
func (r *runner) pid(label string) int {
	r.t.Helper()
	pid, err := strconv.Atoi(r.expect(label))
	if err != nil {
		r.t.Fatal(err)
	}
	return pid
}

// end returns the rest of the output, and the exit status.
func (r *runner) end() (output string, status int) {
	r.t.Helper()
	var rest strings.Builder
	for line := r.line(); line != ""; line = r.line() {
		rest.WriteString(line)
	}
	_ = r.cmd.Wait()
	return rest.String(), r.cmd.ProcessState.ExitCode()
}

// ends expects a status, and the rest of the output to have each text in it. With
// no text there must be no output.
func (r *runner) ends(status int, texts ...string) {
	r.t.Helper()
	output, got := r.end()
	missing := func(text string) bool { return !strings.Contains(output, text) }
	if got != status || slices.ContainsFunc(texts, missing) || (len(texts) == 0 && output != "") {
		r.t.Fatalf("%s\nended with status %d and output %q, want %d and %q", r.cmd, got, output, status, texts)
	}
}

func exists(pid int) bool { return syscall.Kill(pid, 0) == nil }

// awaitOwnGroup waits until a watchdog has left the process group of latchkey.
func awaitOwnGroup(t *testing.T, watchdog int) {
	t.Helper()
	harness.Eventually(t, "the watchdog to leave", func() error {
		if group, _ := syscall.Getpgid(watchdog); group != watchdog {
			return errors.New("it is in the group of latchkey")
		}
		return nil
	})
}
