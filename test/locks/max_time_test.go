package locks

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestMaxTimeStopsTheCommandAndReleasesTheLock(t *testing.T) {
	t.Parallel()
	c, began := dial(t, shared.Addr), time.Now()
	start(t, run+`--max-time 3s --grace 1m -- sh -c 'trap "echo cleaning up; exit 0" TERM; sleep 600 & wait'`).ends(124, "cleaning up", "--max-time of 3s")
	if took := time.Since(began); took < 3*time.Second {
		t.Errorf("the command was stopped after %v", took)
	}
	awaitClaims(t, c, t.Name(), 0, 0)

	start(t, run+`--max-time 1h -- sh -c 'exit 3'`).ends(3)
	start(t, run+`--max-time 1ms --grace 0 --hold-at-least 1h -- sleep 600`).ends(124, "--max-time")
	wantHeld(t, c, time.Hour)
	shared.Do("LOCK.BREAK", t.Name())
}

func TestMaxTimeHoldsWhenLatchkeyOrItsWatchdogIsStopped(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]func(r *runner, watchdog int){
		"latchkey":  func(r *runner, _ int) { r.signal(syscall.SIGSTOP) },
		"its group": func(r *runner, _ int) { r.signalGroup(syscall.SIGSTOP) },
		"watchdog":  func(_ *runner, watchdog int) { _ = syscall.Kill(watchdog, syscall.SIGSTOP) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t, `exec `+run+`--max-time 4s -- sh -c 'trap "" TERM; echo watchdog $PPID; sleep 600 & echo child $!; wait'`)
			watchdog, child := r.pid("watchdog"), r.pid("child")
			awaitOwnGroup(t, watchdog)
			stop(r, watchdog)
			harness.Eventually(t, "the command's child to be killed", func() error {
				if exists(child) {
					return errors.New("it runs")
				}
				return nil
			})
			r.signalGroup(syscall.SIGCONT)
			r.ends(124, "--max-time")
			awaitClaims(t, dial(t, shared.Addr), t.Name(), 0, 0)
		})
	}
}
