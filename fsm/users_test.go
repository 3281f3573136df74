package fsm_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
)

// Judging looks at arguments before any handler has checked them, and does so
// on the replica that builds no replies too.
func TestARestrictedUserNeitherPanicsNorSplitsTheReplicas(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	cluster := fsmtest.New(t, fsm.NoObserver{})
	for _, args := range generate.Fixture(random) {
		cluster.Do(args...)
	}
	cluster.Do(append(strings.Fields("ACL SETUSER app on nopass +@all -@admin ~[a-l]* %R~s* &c*"), "(+@write %W~*)")...)
	user := cluster.Machine().State().Users.Named("app").ID
	generator := generate.Generator{Rows: generate.Rows(fsm.NewTable()), Founded: fsmtest.Epoch}
	const commands = 5000
	denied := 0
	for range commands {
		if reply, _ := cluster.Run(fsm.Command{Args: generator.Next(random), User: user}); strings.HasPrefix(reply, "-NOPERM") {
			denied++
		}
	}
	cluster.Check()
	if denied < commands/20 || denied > commands*3/4 {
		t.Errorf("%d of %d commands were denied: the rules should split them", denied, commands)
	}
}
