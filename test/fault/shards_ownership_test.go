package fault

import (
	"fmt"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm/shard"
	slots "github.com/latchkey-kv/latchkey/internal/redis/slot"
)

func TestASlotMustHaveOneOwnerUnlessItIsFrozen(t *testing.T) {
	first := shard.First("a", "d")
	frozen, empty := first.Ordered("b", []slots.Range{{First: 10, Last: 19}}).Frozen(19, ""), shard.Joining("b", first.Map)
	activated := empty.Received(shard.Arrival{From: "a", Move: 1, Decision: shard.Activated}, frozen.Outgoing.Run)
	for _, c := range []struct {
		source, target *shard.State
		want           string
	}{
		{first, nil, "<nil>"}, {frozen, empty, "<nil>"}, {frozen, activated, "<nil>"}, {frozen.Dropped(), activated, "<nil>"},
		{frozen.Thawed(""), activated, "two shards serve 10-19"}, {frozen.Dropped(), empty, "no shard has slot 10"},
	} {
		if got := fmt.Sprint(checkOwners([]*shard.State{c.source, c.target})); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
