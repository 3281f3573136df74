package locks

import (
	"fmt"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/relay"
)

// run starts a command line that takes the test's lock.
const run = `latchkey run "$LOCK" --ttl 10m --wait 1m `

func TestRunIsTransparent(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, output string
		status         int
	}{
		"quiet":        {run + `-- true`, "", 0},
		"status":       {run + `-- sh -c 'echo oops >&2; exit 75'`, "oops\n", 75},
		"signalled":    {run + `-- sh -c 'kill -9 $$'`, "", 137},
		"arguments":    {run + `-- printf '%s|' --help -- '' 'a,b c' "$(printf '\377')"`, "--help|--||a,b c|\xff|", 0},
		"pipes":        {`yes | ` + run + `-- cat | head -n 2`, "y\ny\n", 0},
		"descriptors":  {`echo three >f; ` + run + `-- sh -c 'cat <&3' 3<f`, "three\n", 0},
		"no #! line":   {`echo 'echo "$1"' >s; chmod +x s; ` + run + `-- ./s one`, "one\n", 0},
		"nohup":        {`trap '' HUP; ` + run + `-- sh -c 'kill -HUP 0; echo alive'`, "alive\n", 0},
		"nested":       {run + `-- latchkey run "$LOCK 2" -- printenv LATCHKEY_LOCK`, "TestRunIsTransparent/nested 2\n", 0},
		"not found":    {run + `-- ./nothing`, "latchkey: cannot run \"./nothing\": stat ./nothing: no such file or directory\n", 127},
		"not runnable": {`echo '#!/dev/null' >s; chmod +x s; ` + run + `-- ./s`, "latchkey: cannot run \"./s\": permission denied\n", 126},
	} {
		t.Run(name, func(t *testing.T) {
			if output, status := start(t, c.script).end(); output != c.output || status != c.status {
				t.Errorf("status %d and output %q, want %d and %q", status, output, c.status, c.output)
			}
			awaitClaims(t, dial(t, shared.Addr), t.Name(), 0, 0)
		})
	}
}

func TestRunRefusesWrongFlags(t *testing.T) {
	t.Parallel()
	for args, text := range map[string]string{
		`-- echo ran`:                    "one lock name, then --",
		`x echo ran`:                     "one lock name, then --",
		`'' -- true`:                     "name must be from 1",
		`x --ttl 10 -- true`:             "missing unit",
		`x --ttl 1ms -- true`:            "from 100ms",
		`x --wait -- true`:               "or 'forever'",
		`x --wait=-1s -- true`:           "or 'forever'",
		`x --limit 0 -- true`:            "at least 1",
		`x --limit 2 --shared -- true`:   "together",
		`x --hold-at-least=-1s -- true`:  "from 0 to 10 years",
		`x --max-time=-1s -- true`:       "from 0, for no limit",
		`x --max-time 5 -- true`:         "missing unit",
		`x --grace 5s -- true`:           "a third of --ttl",
		`x --addr nowhere:redis -- true`: "expected HOST:PORT",
	} {
		start(t, "latchkey run "+args).ends(64, text)
	}
}

func TestRunSaysWhoHoldsTheLock(t *testing.T) {
	t.Parallel()
	holder := start(t, `exec `+run+`-- sh -c 'echo token $LATCHKEY_TOKEN; exec sleep 600'`)
	token := holder.expect("token")
	start(t, `latchkey run "$LOCK" --wait 10ms -- echo ran`).ends(75, "is held by", " pid ", ": sh", "token "+token)
	start(t, `latchkey run "$LOCK" --skip-if-held -- echo ran`).ends(0)

	c := dial(t, shared.Addr)
	impatient := start(t, `exec `+run+`-- echo ran`)
	awaitClaims(t, c, t.Name(), 1, 1)
	impatient.signal(syscall.SIGTERM)
	impatient.ends(143)
	awaitClaims(t, c, t.Name(), 1, 0)

	patient := start(t, `latchkey run "$LOCK" --wait forever -- echo ran`)
	awaitClaims(t, c, t.Name(), 1, 1)
	holder.signal(syscall.SIGTERM)
	holder.ends(143)
	patient.ends(0, "ran")
}

func TestAnInterruptDuringTheAcquireLeavesNothingHeld(t *testing.T) {
	t.Parallel()
	// latchkey gives its tidying up a second, which a loaded machine may overrun.
	harness.Eventually(t, "a run that leaves the lock free", func() error {
		network := relay.Start(t, shared.Addr, nil)
		acquire := network.Delay("LOCK.ACQUIRE")
		r := launch(t, shell(t, `exec `+run+`-- echo ran`, network.Addr))
		acquire.Await(t)

		// The acquire reaches the node only after the release that is meant to undo it.
		r.signalGroup(syscall.SIGINT)
		time.Sleep(300 * time.Millisecond)
		acquire.End()
		r.ends(-1)
		time.Sleep(300 * time.Millisecond)
		if left := shared.Do("LOCK.BREAK", t.Name()).Text; left != "0" {
			return fmt.Errorf("%s grant was left", left)
		}
		return nil
	})
}

func TestRunSharesALock(t *testing.T) {
	t.Parallel()
	c := dial(t, shared.Addr)
	reader := lock(t, c, t.Name(), client.Shared())
	start(t, run+`--shared -- true`).ends(0)
	unlock(t, reader)
	lock(t, c, t.Name(), client.Limit(2))
	start(t, run+`--limit 2 -- latchkey run "$LOCK" --limit 2 -- true`).ends(75, "and 1 more")
	start(t, run+`--limit 3 --skip-if-held -- true`).ends(1, "LIMIT 2")
}

func TestRunWithNoNodeIsNeverSilent(t *testing.T) {
	t.Parallel()
	nobody := harness.Address(harness.FreePort(t))
	launch(t, shell(t, run+`--skip-if-held -- echo ran`, nobody)).ends(69, nobody, "refused")
}

func TestTheCommandGetsEachSignalOnce(t *testing.T) {
	t.Parallel()
	// The shell rests in wait: read would sleep through a signal that came just before it.
	r := start(t, `exec `+run+`-- sh -c '
		trap "" HUP INT QUIT USR1 USR2; sleep 600 >/dev/null 2>&1 &
		for s in HUP INT QUIT USR1 USR2; do trap "echo $s" $s; done
		trap "kill $! 2>/dev/null; exit 7" TERM
		echo ready
		while :; do wait; done'`)
	r.expect("ready")
	for name, s := range map[string]syscall.Signal{"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "USR1": syscall.SIGUSR1} {
		for _, send := range []func(syscall.Signal){r.signal, r.signalGroup} {
			send(s)
			want(t, r.line(), name+"\n")
			r.signal(syscall.SIGUSR2) // a second copy would come before this one
			want(t, r.line(), "USR2\n")
		}
	}
	r.signal(syscall.SIGTERM)
	r.ends(7)
}

func TestChildrenEndWithAKilledCommandButNotWithOneThatExits(t *testing.T) {
	t.Parallel()
	killed := start(t, `exec `+run+`-- sh -c 'sleep 600 & echo child $!; wait'`)
	child := killed.pid("child")
	killed.signal(syscall.SIGTERM)
	if killed.ends(143); exists(child) {
		t.Error("the child of a killed command goes on without the lock")
	}

	exited := start(t, run+`-- sh -c 'sleep 600 >/dev/null 2>&1 & echo daemon $!'`)
	daemon := exited.pid("daemon")
	if exited.ends(0); !exists(daemon) {
		t.Fatal("a daemon was killed")
	}
	_ = syscall.Kill(daemon, syscall.SIGKILL)
	awaitClaims(t, dial(t, shared.Addr), t.Name(), 0, 0)
}

func TestABrokenLockStopsTheCommand(t *testing.T) {
	t.Parallel()
	r := start(t, run+`--grace 1m -- sh -c 'trap "echo cleaning up; exit 0" TERM; sleep 600 & echo ready; wait'`)
	r.expect("ready")
	start(t, `latchkey break "$LOCK"`).ends(0, "Ended 1 grant")
	r.ends(70, "cleaning up", "it was broken")

	// It is reported even if the command gets to its end first.
	start(t, run+`-- latchkey break "$LOCK"`).ends(70, "it was broken")
}

func TestTheCommandIsDeadBeforeTheNextHolderStarts(t *testing.T) {
	t.Parallel()
	// None of the family heeds SIGTERM, and on Linux one has left it as a daemon does.
	script := `trap "" TERM; echo watchdog $PPID; echo pid $$; sleep 600 & echo pid $!; `
	if runtime.GOOS == "linux" {
		script += `(setsid sleep 600 & echo pid $!); `
	}
	for name, c := range map[string]struct {
		fail   func(r *runner, network *relay.Relay, watchdog int)
		status int
	}{
		"cut off":           {func(_ *runner, n *relay.Relay, _ int) { n.Silent.Store(true) }, 70},
		"stopped":           {func(r *runner, _ *relay.Relay, _ int) { r.signal(syscall.SIGSTOP) }, 70},
		"its group stopped": {func(r *runner, _ *relay.Relay, _ int) { r.signalGroup(syscall.SIGSTOP) }, 70},
		"killed":            {func(r *runner, _ *relay.Relay, _ int) { r.signal(syscall.SIGKILL) }, -1},
		"watchdog killed":   {func(_ *runner, _ *relay.Relay, w int) { _ = syscall.Kill(w, syscall.SIGKILL) }, 70},
		"watchdog stopped":  {func(_ *runner, n *relay.Relay, w int) { _ = syscall.Kill(w, syscall.SIGSTOP); n.Silent.Store(true) }, 70},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			network := relay.Start(t, shared.Addr, nil)
			r := launch(t, shell(t, `exec latchkey run "$LOCK" --ttl 4s -- sh -c '`+script+`wait'`, network.Addr))
			watchdog := r.pid("watchdog")
			var family []int
			for range strings.Count(script, "echo pid") {
				family = append(family, r.pid("pid"))
			}
			awaitOwnGroup(t, watchdog)
			next := queue(t, dial(t, shared.Addr), t.Name())
			c.fail(r, network, watchdog)
			receive(t, "the next grant", next)
			for _, pid := range family {
				if exists(pid) {
					_ = syscall.Kill(pid, syscall.SIGKILL)
					t.Errorf("process %d of %v outlived the lease", pid, family)
				}
			}
			r.signalGroup(syscall.SIGCONT)
			if output, status := r.end(); status != c.status {
				t.Errorf("the status is %d, want %d: %s", status, c.status, output)
			}
		})
	}
}
