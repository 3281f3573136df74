package scenarios

import (
	"errors"
	"net"
	"slices"
	"testing"

	"github.com/latchkey-kv/latchkey/test/fault/rig"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func namedMaster(t *testing.T, sentinel *harness.Node) (address string) {
	t.Helper()
	harness.Eventually(t, sentinel.ID+" to name a master", func() error {
		reply, err := sentinel.Try("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "latchkey")
		if err != nil || reply.Null {
			return errors.Join(err, errors.New("it names none"))
		}
		address = net.JoinHostPort(reply.Items[0].Text, reply.Items[1].Text)
		return nil
	})
	return address
}

// The firewall keeps the restart out of the log, while the node answers its peers.
func TestNoClientIsSentToAMasterThatHasRestarted(t *testing.T) {
	t.Parallel()
	cluster := rig.Start(t, 3, rig.Options{})
	master := cluster.Nodes[slices.Index(cluster.Addrs(), namedMaster(t, cluster.Nodes[0]))]
	others := cluster.Others(master)
	cluster.Kill()
	for _, other := range others {
		cluster.Firewall(master, other)
	}
	master.Start()
	for _, other := range others {
		other.Start()
	}
	for _, sentinel := range others {
		if namedMaster(t, sentinel) == master.Addr {
			t.Errorf("%s names %s, which is about to be replaced", sentinel.ID, master.ID)
		}
	}
}
