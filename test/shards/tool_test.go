package shards

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// Names in the lower and the upper half of the slots, which two shards have in that order.
const lowerName, upperName = "b", "foo"

func (d deployment) id(shard int) string { return d.node(shard).Do("CLUSTER", "MYSHARDID").Text[:8] }

// prints runs the tool, and expects an exit status and some texts. Any run of white space counts as one space.
func (d deployment) prints(wantStatus int, args string, texts ...string) {
	d.t.Helper()
	out, status := harness.Run(d.t, d.command(strings.Fields(args)...))
	for _, text := range append(texts, "") {
		if status != wantStatus || !strings.Contains(strings.Join(strings.Fields(out), " "), text) {
			d.t.Errorf("latchkey %s: status %d, want %d and %q:\n%s", args, status, wantStatus, text, out)
			return
		}
	}
}

func TestTheToolCoversEveryShard(t *testing.T) {
	t.Parallel()
	d := startShards(t, 1, 1)
	first, second := d.id(0), d.id(1)
	d.prints(0, "status", "SHARD ID ADDRESS", first+" n1 "+d.addr(0)+" leader", second+" n1 "+d.addr(1)+" leader")
	d.prints(0, "verify --addr "+d.addr(1)+","+d.addr(0), "SHARD ID INDEX", first+" n1", second+" n1")

	d.prints(0, "call --all-shards CONFIG SET slowlog-log-slower-than 0", "# shard "+first+" OK", "# shard "+second+" OK")
	d.prints(0, "call CONFIG GET cluster-enabled", "yes")
	d.prints(0, "call INCRBY "+upperName+" 41", "41")
	d.prints(1, "call --all-shards INCR "+upperName, "# shard "+second+" 42", "shard "+first+": MOVED", "failed on 1 of 2 shards")
	d.prints(64, "call --all-shards MONITOR", "one reply")
	d.refuses("MOVED", "call", "EVAL", "redis.call('INCR', KEYS[1]) return redis.error_reply(ARGV[1])", "1", upperName, "MOVED 12182 "+d.addr(0))
	d.prints(0, "call GET "+upperName, "43")
	d.prints(0, "slowlog --count 0", second+" ", "INCRBY foo 41")

	for shard := range d.clusters {
		d.node(shard).Dial(t).Do("CLIENT", "SETNAME", fmt.Sprint("on-", shard))
	}
	var clients []struct{ Shard, Name string }
	if err := json.Unmarshal([]byte(d.must("clients", "--json", "--count", "0", "--interval", "1ms")), &clients); err != nil {
		t.Fatal(err)
	}
	if all := fmt.Sprint(clients); !strings.Contains(all, first+" on-0") || !strings.Contains(all, second+" on-1") {
		t.Errorf("the clients are %s", all)
	}
}

func TestShardStatusSaysWhereShardsDiffer(t *testing.T) {
	t.Parallel()
	d := startShards(t, 1, 1)
	changes := [][]string{
		{"ACL", "SETUSER", "app", "on", "nopass", "+get"},
		{"CONFIG", "SET", "maxmemory-policy", "volatile-lru"},
		{"FUNCTION", "LOAD", "REPLACE", "#!lua name=lib\nredis.register_function('f', function() return 1 end)"},
	}
	lower, higher := 0, 1 // the table is in order of address
	if d.addr(1) < d.addr(0) {
		lower, higher = 1, 0
	}
	d.node(lower).Do(changes[0]...)
	d.node(higher).Do(changes[1]...)
	d.node(higher).Do(changes[2]...)
	d.prints(0, "shard status", fmt.Sprintf(`shard %s is unlike shard %s: function library "lib" is extra, setting maxmemory-policy differs, user "app" is missing`, d.id(higher), d.id(lower)))
	for _, change := range changes {
		d.must(append([]string{"call", "--all-shards"}, change...)...)
	}
	if out := d.must("shard", "status"); strings.Contains(out, "latchkey:") {
		t.Errorf("after the same changes on all:\n%s", out)
	}
}

func TestLongTheOthersServeWhenAShardLosesItsMajority(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	d := startShards(t, 1, 2)
	first, second, survivor, lost := d.id(0), d.id(1), d.clusters[1].Nodes[0], d.clusters[1].Nodes[1]
	lost.Kill()
	d.prints(0, "call INCR "+lowerName, "1")
	d.prints(0, "call LOCK.ACQUIRE "+lowerName+" ann 600000")
	d.prints(1, "status --addr "+survivor.Addr, first+" n1 "+d.addr(0)+" leader", "shard "+second+": n2: it is down", "shard "+second+": it has no majority")
	d.prints(1, "slowlog", "shard "+second+": n2: ")

	survivor.Kill()
	d.prints(0, "call INCR "+lowerName, "2")
	d.prints(69, "call --timeout 3s INCR "+upperName, "redirected to")
	d.prints(1, "status", first+" n1", second+" n1 "+survivor.Addr+" unreachable", "shard "+second+": it has no majority")
	d.prints(1, "verify", "agrees", second+" n1 - - unchecked")
	d.prints(1, "call --all-shards DBSIZE", "# shard "+first+" 1", "shard "+second+": ", "failed on 1 of 2 shards")
	d.prints(1, "shard remove "+survivor.Addr, "8192 slots that no other shard serves")
	d.prints(69, "shard status", second+" ", " - 8192 - - 8192-16383 not serving")
	file, rescue := filepath.Join(t.TempDir(), "backup"), startClusters(t, 1)
	d.prints(0, "backup --timeout 3s --partial "+file, "lacks the slots 8192-16383", "Saved 1 key")
	rescue.must("restore", file)
	rescue.prints(0, "call GET "+lowerName, "2")
	d.clusters[1].Start()
	d.prints(0, "call INCR "+upperName, "1")
}

func TestADeadShardWithNoSlotsIsRemovedForGood(t *testing.T) {
	t.Parallel()
	d := startClusters(t, 1, 1, 1)
	d.clusters.Join()
	dead := d.node(2)
	id := dead.Do("CLUSTER", "MYSHARDID").Text
	dead.Kill()
	d.node(0).Do("RAFT.SHARD", "MOVE", id, "0", "99")
	d.prints(0, "shard remove "+dead.Addr, "It is removed")
	d.prints(0, "shard remove "+dead.Addr, "removed already")
	d.prints(0, "shard rebalance", "Moved 8192 slots")

	dead.Start()
	harness.Eventually(t, "the shard to hear of its removal", func() error {
		if nodes := dead.Do("CLUSTER", "NODES").Text; strings.Contains(nodes, "myself") {
			return fmt.Errorf("it lists:\n%s", nodes)
		}
		return nil
	})
	if status := d.must("shard", "status"); strings.Contains(status, dead.Addr) {
		t.Errorf("the status is:\n%s", status)
	}
}

func TestAShardIsNotLetGoWhileAnotherMayBeSendingItSlots(t *testing.T) {
	t.Parallel()
	d := startClusters(t, 1, 1, 1)
	d.clusters.Join()
	d.must("shard", "move", "0-8191", "--to", d.addr(1))
	d.node(1).Kill()
	d.refuses("may be moving slots", "shard", "remove", d.addr(2))
	d.clusters[1].Start()
	d.prints(0, "shard remove "+d.addr(2), "is removed")
}

func TestARemovalMovesOnlyTheLeaversSlotsAndSaysWhatStaysBehind(t *testing.T) {
	t.Parallel()
	d := startClusters(t, 1, 1, 1)
	d.clusters.Join()
	d.must("shard", "move", "0-9", "--to", d.addr(1))
	d.must("shard", "move", "10-19", "--to", d.addr(2))
	d.prints(0, "shard add "+d.addr(1), "has slots already")
	d.node(2).Do("FUNCTION", "LOAD", libraryOf("own", "hi"))
	d.prints(0, "shard remove "+d.addr(2), "Moved 10 slots", `function library "own"`)
	d.prints(0, "shard status", " 0-19 ", " 20-16383 ")
}

// The stranger has the addresses and even the ID of a shard, and has none of the slots that are sent there.
func TestNothingIsLetInFromAnotherDeployment(t *testing.T) {
	t.Parallel()
	d, other := startClusters(t, 1, 1), startShards(t, 1)
	d.clusters.Join()
	own, stranger := d.node(0), d.node(1)
	id := stranger.Do("CLUSTER", "MYSHARDID").Text
	stranger.Kill()
	if err := os.RemoveAll(stranger.Dir); err != nil {
		t.Fatal(err)
	}
	stranger.Start()
	stranger.Do("RAFT.SHARD", "JOIN", id, other.node(0).Do("RAFT.SHARD", "STATE").Items[3].Text)
	listener := stranger.Dial(t)
	listener.Do("SUBSCRIBE", "news")

	own.Do("SET", upperName, "kept")
	own.Do("PUBLISH", "news", "from outside")
	own.Do("RAFT.SHARD", "MOVE", id, "12182", "12182")
	harness.Eventually(t, "the move to be refused", func() error {
		if log := own.Log(); !strings.Contains(log, "is not of that shard") {
			return fmt.Errorf("the log has:\n%s", log)
		}
		return nil
	})
	stranger.Do("PUBLISH", "news", "from inside")
	if message := listener.Receive(); message.Items[2].Text != "from inside" {
		t.Errorf("the stranger's subscriber gets %s", message)
	}
	if nodes := stranger.Do("CLUSTER", "NODES").Text; own.Do("GET", upperName).Text != "kept" || strings.Contains(nodes, own.Addr) {
		t.Errorf("the key has gone, or the map has spread:\n%s", nodes)
	}
	d.prints(69, "shard status", "another shard answers at its address")
	d.prints(1, "call --all-shards SET "+upperName+" again", "is of another cluster")
}

func TestAKeyThatIsWrittenWhileItsClusterIsAddedIsNotLost(t *testing.T) {
	t.Parallel()
	d := startClusters(t, 1, 1)
	d.must("shard", "init")
	writer, monitor := d.node(1).Dial(t), d.node(1).Dial(t)
	monitor.Do("MONITOR")
	adding := harness.Spawn(t, d.command("shard", "add", d.addr(1)))
	for !strings.Contains(strings.ToLower(monitor.Receive().Text), `"flush"`) { // once the tool has found no keys
	}
	isWritten := writer.Do("SET", "k", "v").Text == "OK"
	if status := adding.Wait(); isWritten && (status == 0 || writer.Do("GET", "k").Text != "v") {
		t.Errorf("the tool ends with %d, and the key has %s", status, writer.Do("GET", "k"))
	}
}

func TestAClusterThatHasFunctionsFromAnInterruptedCopyIsAdded(t *testing.T) {
	t.Parallel()
	d := startClusters(t, 1, 1)
	for shard := range d.clusters {
		d.node(shard).Do("FUNCTION", "LOAD", libraryOf("own", "hi"))
	}
	d.clusters.Join()
	if out := d.must("shard", "status"); strings.Contains(out, "unlike") {
		t.Errorf("the status is:\n%s", out)
	}
}
