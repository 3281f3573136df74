package security

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/harness"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

// twins is a connection to a node and one to a real Redis, which must agree.
type twins struct {
	t             *testing.T
	ours, redises *realredis.Conn
}

func startTwins(t *testing.T) twins {
	redis := realredis.Start8(t).Dial(t)
	return twins{t, harness.Start(t, 1).Nodes[0].Dial(t), redis}
}

func (tw twins) do(args ...string) {
	tw.t.Helper()
	if got, want := tw.ours.Do(args...).String(), tw.redises.Do(args...).String(); got != want {
		tw.t.Errorf("%q\n  gives %s\n  Redis %s", args, got, want)
	}
}

func (tw twins) script(lines string) {
	tw.t.Helper()
	for line := range strings.Lines(lines) {
		if args, _ := resp.SplitInline(strings.TrimSpace(line)); len(args) > 0 {
			tw.do(args...)
		}
	}
}

func TestRulesAreReadAsRedisReadsThem(t *testing.T) {
	t.Parallel()
	startTwins(t).script(`
		ACL GETUSER default
		ACL SETUSER a
		ACL SETUSER b ON >x ~a* %R~b* %W~c %w~b* &ch* +@read -get +set +client|id +select|0 (~z +get) (%R~q &x +@all -del)
		ACL GETUSER b
		ACL SETUSER c +get -get +@all -@admin +select|1 +select|2 +ECHO|Hi +@READ
		ACL SETUSER d +get -get +get +@read -@read +client|id +client -client|list +config|get -config +select|1 +select
		ACL SETUSER d allchannels allkeys skip-sanitize-payload nopass
		ACL SETUSER e on >x ~a (+get) reset
		ACL SETUSER f >x >y >x <y nopass >z (+get) clearselectors () allcommands nocommands ~a resetkeys &a resetchannels ""
		ACL SETUSER g on ~a ~* ~b
		ACL SETUSER g &* &a
		ACL SETUSER g "~a b"
		ACL SETUSER g %~a
		ACL SETUSER g %X~a
		ACL SETUSER g #abc
		ACL SETUSER g !2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881
		ACL SETUSER g +nope
		ACL SETUSER g +!exec
		ACL SETUSER g +@nope
		ACL SETUSER g +client|nope
		ACL SETUSER g -select|0
		ACL SETUSER g +config|get|x
		ACL SETUSER g +select|
		ACL SETUSER g +select|a|b
		ACL SETUSER g (+get
		ACL SETUSER g (on)
		ACL SETUSER g "(+get (+set))"
		ACL SETUSER g password
		ACL SETUSER g +
		ACL SETUSER "g h"
		ACL LIST
		ACL USERS
		ACL GETUSER g
		ACL DELUSER a default
		ACL DELUSER a a g
		ACL GENPASS 0
		ACL GENPASS x
		ACL GENPASS 1 2
		ACL CAT nope
		ACL CAT a b
		ACL LOG x
		ACL LOG -1
		ACL DRYRUN nobody GET k
		ACL DRYRUN b nope
		ACL DRYRUN b GET
		ACL DRYRUN b SET zz v
		ACL DRYRUN b GET a
		ACL DRYRUN b GET z
		ACL DRYRUN b MGET a q
		ACL DRYRUN b PUBLISH zz v
		ACL DRYRUN b SUBSCRIBE x
		ACL DRYRUN e AUTH x
		ACL DRYRUN d CLIENT LIST
		ACL DRYRUN d CLIENT ID
		AUTH x
		HELLO 3 AUTH b wrong
	`)
}

func TestRightsAreEnforcedAsRedisDoes(t *testing.T) {
	t.Parallel()
	startTwins(t).script(`
		ACL SETUSER h on >pw +@all ~a* %R~r* %W~w* &news.* -incr -select +select|1
		AUTH h wrong
		AUTH nobody pw
		AUTH h pw
		ACL WHOAMI
		INCR a
		SET b 1
		SET r 1
		SET w 1
		SET w 2 GET
		GET w
		STRLEN w
		COPY r w
		COPY w a
		SELECT 2
		SELECT 1
		PUBLISH other m
		PUBLISH news.1 m
		SUBSCRIBE news.1 other
		PSUBSCRIBE news.a*
		EVAL "return redis.pcall('incr', 'a')" 0
		EVAL "return redis.pcall('get', 'b')" 0
		EVAL "return redis.pcall('publish', 'b', 'c')" 0
		EVAL "return 1" 1 r
		EVAL_RO "return 1" 1 r
		EVAL "return {redis.acl_check_cmd('get', 'a'), redis.acl_check_cmd('get', 'b')}" 0
		SORT a BY nosort
		SORT a BY b*
		SORT a GET b*
		WATCH b
		MULTI
		INCR a
		EXEC
		MULTI
		ACL SETUSER h -set
		SET a 1
		EXEC
		ACL SETUSER h off
		GET a
		AUTH h pw
		RESET
		ACL WHOAMI
		GET a
		ACL SETUSER default >secret
		GET a
		RESET
		GET a
		AUTH secret
		GET a
	`)
}

// Each command is tried by users who may only read its keys, only write them, or
// do one to its first key and the other to the rest.
func TestEveryCommandNeedsTheSameRightsAsInRedis(t *testing.T) {
	t.Parallel()
	tw, random := startTwins(t), rand.New(rand.NewPCG(1, 0))
	users := []string{"%R~*", "%W~*", "%R~first %W~other", "%W~first %R~other", "~first %R~other", "~first %W~other", "~first"}
	name := func(rules string) string { return strings.ReplaceAll(rules, " ", "") }
	for _, rules := range users {
		tw.script("ACL SETUSER " + name(rules) + " +@all " + rules)
	}
	generator := generate.Generator{Rows: generate.Rows(fsm.NewTable()), Founded: fsmtest.Epoch}
	for _, row := range generator.Rows {
		if !row.Keys.Any() || row.Group == "lock" || row.Group == "feed" || row.Name == "delifeq" { // the last is Valkey's
			continue
		}
		for range 3 {
			args, keys := generator.WellFormed(random, row)
			if row.Name == "pfmerge" && len(keys) == 1 {
				continue // with no source, Redis asks for no right to the destination
			}
			key := "first"
			for _, position := range keys {
				args[position], key = key, "other"
			}
			for _, rules := range users {
				tw.do(append([]string{"ACL", "DRYRUN", name(rules)}, args...)...)
			}
		}
	}
}
