package command_test

import (
	"bufio"
	"slices"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// Access rules that were written for Redis must allow the same commands here, and
// a client that has learnt where Redis's keys are must find ours.
func TestCommandInfoAgreesWithRedis(t *testing.T) {
	redis, cluster := realredis.Start8(t).Dial(t), fsmtest.New(t, fsm.NoObserver{})
	redis.Do("HELLO", "3")
	cluster.Protocol = resp.RESP3
	const flags, tips, keySpecs = 2, 7, 8
	sharedFlags := []string{"write", "readonly", "denyoom", "admin", "blocking", "fast", "movablekeys"}
	summarize := func(info resp.Value) string {
		info.Items[flags].Items = slices.DeleteFunc(info.Items[flags].Items, func(flag resp.Value) bool {
			return !slices.Contains(sharedFlags, flag.Text)
		})
		slices.SortFunc(info.Items[tips].Items, func(a, b resp.Value) int { return strings.Compare(a.Text, b.Text) })
		summary := info.Items[:keySpecs:keySpecs]
		// PFCOUNT stores nothing here, and the keys that SORT's patterns stand for have no specification.
		if name := info.Items[0].Text; name != "pfcount" && name != "sort" {
			for _, spec := range info.Items[keySpecs].Items {
				summary = append(summary, spec.Items[len(spec.Items)-6:]...) // Redis's may begin with notes
			}
		}
		return resp.Value{Items: summary}.String()
	}
	for _, row := range fsm.NewTable().Rows() {
		theirs := redis.Do("COMMAND", "INFO", row.Name).Items[0]
		// Redis gives a shard channel as a key, for the sake of its cluster mode, and
		// has the keys that SORT_RO's patterns stand for as movable ones.
		if theirs.Null || row.Name == "spublish" || row.Name == "sort_ro" {
			continue
		}
		reply, _ := cluster.Do("COMMAND", "INFO", row.Name)
		ours, err := resp.ReadValue(bufio.NewReader(strings.NewReader(reply)))
		if err != nil {
			t.Fatal(err)
		}
		if got, want := summarize(ours.Items[0]), summarize(theirs); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}

func TestEveryRowIsDescribed(t *testing.T) {
	cluster := fsmtest.New(t, fsm.NoObserver{})
	for _, cluster.Protocol = range []resp.Protocol{resp.RESP2, resp.RESP3} {
		infos, docs := cluster.Show("COMMAND"), cluster.Show("COMMAND", "DOCS")
		for _, row := range fsm.NewTable().Rows() {
			if name := `"` + row.Name + `", `; !strings.Contains(infos, name) || !strings.Contains(docs, name) || row.Summary == "" {
				t.Errorf("RESP%d: %s is not described", cluster.Protocol, row.Name)
			}
		}
	}
}
