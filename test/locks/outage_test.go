package locks

import (
	"errors"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/client"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestCallsOutlastTheNodesRequestTimeout(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 2, "--request-timeout", "1s")
	node, other := cluster.Nodes[0], cluster.Nodes[1]
	c := dial(t, node.Addr)
	lease := lock(t, c, "guard")
	lock(t, c, "stuck")
	harness.Eventually(t, "a user", func() error {
		_, err := node.Try("ACL", "SETUSER", "ann", "on", ">secret", "~*", "&*", "+@all")
		return err
	})
	cluster.Lead(other)
	other.Kill()
	// What is sent while the node still knows of a leader has an unknown outcome.
	refused := func() error {
		if _, err := node.Try("SET", "k", "v"); err == nil || !strings.Contains(err.Error(), "TRYAGAIN") {
			return errors.Join(errors.New("no TRYAGAIN"), err)
		}
		return nil
	}
	harness.Eventually(t, "the outage", refused)

	raised := make(chan error, 1)
	go func() { raised <- lease.Do(t.Context(), "INCR", "n").Err() }()
	breaking := launch(t, shell(t, `latchkey break stuck`, node.Addr))
	running := launch(t, shell(t, run+`-- echo ran`, "redis://ann:secret@"+node.Addr))
	saving := launch(t, shell(t, `latchkey backup file`, "redis://ann:secret@"+node.Addr))
	for range 3 {
		harness.Eventually(t, "the outage to go on", refused)
	}
	cluster.Start()

	running.ends(0, "ran")
	saving.ends(0, "Saved")
	// A call that the node sent just as its time ran out is rightly not repeated.
	if output, status := breaking.end(); status != 0 && !strings.Contains(output, "UNCERTAIN") {
		t.Errorf("break ended with %d and %s", status, output)
	}
	if err := receive(t, "the guarded command", raised); err == nil {
		want(t, lease.Do(t.Context(), "GET", "n").Val(), "1")
	} else {
		wantError(t, err, client.ErrUncertain)
	}
}
