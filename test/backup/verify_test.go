package backup

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/internal/wire"
	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// falsify changes a text in a stopped node's snapshot and makes its checksums
// agree, as a fault in memory before it was written would have.
func falsify(t *testing.T, node *harness.Node, from, to string) {
	paths, _ := filepath.Glob(filepath.Join(node.Dir, "snapshots", "*", "state.bin"))
	if len(paths) != 1 {
		t.Fatalf("the snapshots are %q", paths)
	}
	metaPath := filepath.Join(filepath.Dir(paths[0]), "meta.json")
	state, stateErr := os.ReadFile(paths[0])
	text, metaErr := os.ReadFile(metaPath)
	var meta map[string]json.RawMessage
	if err := errors.Join(stateErr, metaErr, json.Unmarshal(text, &meta)); err != nil {
		t.Fatal(err)
	}
	state = bytes.ReplaceAll(state, []byte(from), []byte(to))
	for frame := state; len(frame) > 0; {
		end := 8 + binary.LittleEndian.Uint32(frame)
		binary.LittleEndian.PutUint32(frame[4:], wire.Checksum(0, frame[8:end]))
		frame = frame[end:]
	}
	meta["CRC"], _ = json.Marshal(binary.BigEndian.AppendUint64(nil, crc64.Checksum(state, crc64.MakeTable(crc64.ECMA))))
	text, _ = json.Marshal(meta)
	if err := errors.Join(os.WriteFile(paths[0], state, 0o600), os.WriteFile(metaPath, text, 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestVerifyFindsTheReplicaThatDiffers(t *testing.T) {
	t.Parallel()
	cluster := harness.Start(t, 3)
	victim := cluster.Nodes[2]
	victim.Do("SET", "balance", "one hundred")
	stop := keepWriting(t, cluster.Nodes[0])
	if output := run(t, cluster, 0, "", "verify"); strings.Count(output, "agrees") != 3 {
		t.Fatal(output)
	}
	stop()

	victim.Do("RAFT.SNAPSHOT")
	victim.Stop()
	run(t, cluster, 1, "not every node could be checked (n3", "verify")
	falsify(t, victim, "one hundred", "two hundred")
	cluster.Start()
	expect(t, victim.Dial(t), `"two hundred"`, "GET balance")

	keepWriting(t, cluster.Nodes[0])
	output := run(t, cluster, 1, "most agree, but not n3", "verify", "--json")
	var report struct {
		Agree   bool
		Members []struct {
			Index  int64
			Result string
		}
	}
	if err := json.NewDecoder(strings.NewReader(output)).Decode(&report); err != nil || report.Agree || len(report.Members) != 3 {
		t.Fatalf("%v: %s", err, output)
	}
	for i, want := range []string{"agrees", "agrees", "differs"} {
		if m := report.Members[i]; m.Result != want || m.Index != report.Members[0].Index {
			t.Fatal(output)
		}
	}
}
