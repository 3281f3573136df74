package command

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/acl"
)

// keyAccess is what a command does to its first key, and to the others.
type keyAccess struct{ first, others acl.Access }

// lesserAccess has the commands that need less than is usual, which is to read and
// write each key of a write, and to read each key of a read. So a command that is
// missing here is too strict, and never too lax.
var lesserAccess = func() map[string]keyAccess {
	const r, w = acl.Read, acl.Write
	table := map[string]keyAccess{}
	add := func(first, others acl.Access, names string) {
		for name := range strings.FieldsSeq(names) {
			table[name] = keyAccess{first, others}
		}
	}
	add(0, 0, `exists type touch watch strlen llen scard sismember zcard hlen hexists hstrlen xlen
		memory|usage object|encoding object|freq object|idletime object|refcount`)
	add(w, w, `del unlink expire pexpire expireat pexpireat persist restore
		set setex psetex setnx mset msetnx append setrange hset hmset hsetnx hdel
		lpush rpush lpushx rpushx linsert lset lrem ltrim sadd srem pfadd geoadd
		zadd zrem zremrangebylex zremrangebyrank zremrangebyscore
		xadd xdel xtrim xack xclaim xautoclaim xsetid
		xgroup|create xgroup|createconsumer xgroup|delconsumer xgroup|destroy xgroup|setid`)
	add(w, r, "bitop sdiffstore sinterstore sunionstore zdiffstore zinterstore zunionstore zrangestore geosearchstore")
	add(r, w, "copy sort georadius georadiusbymember")
	add(r|w, w, "rename renamenx smove lmove blmove rpoplpush brpoplpush")
	add(r|w, r, "pfmerge")
	add(r, r, "pfcount xreadgroup eval_ro evalsha_ro fcall_ro")
	return table
}()

// request says what rights a command needs.
func (s *Spec) request(args []string) acl.Request {
	r := acl.Request{Command: s.Name, Categories: s.categoryNames}
	if len(args) > 1 {
		r.FirstArg = args[1]
	}
	switch s.Name {
	case "publish", "spublish":
		r.Channels = args[1:2]
	case "subscribe", "ssubscribe":
		r.Channels = args[1:]
	case "psubscribe":
		r.ChannelPatterns = args[1:]
	default:
		r.Keys = s.accessedKeys(args)
	}
	return r
}

func (s *Spec) accessedKeys(args []string) (keys []acl.Key) {
	if s.Group == "lock" {
		access := acl.Read
		if s.Has(Write) {
			access = acl.Write
		}
		for _, name := range s.lockNames(args) {
			keys = append(keys, acl.Key{Name: name, Access: access})
		}
		return keys
	}
	access := s.keyAccess(args)
	for _, position := range s.Keys.Positions(args) {
		keys = append(keys, acl.Key{Name: args[position], Access: access.first})
		access.first = access.others
	}
	return keys
}

func (s *Spec) keyAccess(args []string) keyAccess {
	has := func(from int, words ...string) bool {
		return slices.ContainsFunc(args[from:], func(arg string) bool { return slices.Contains(words, keyword(arg)) })
	}
	switch access, isLesser := lesserAccess[s.Name]; {
	case isLesser && (s.Name != "set" || !has(3, "GET")):
		return access
	case !s.Has(Write), s.Name == "bitfield" && !has(2, "SET", "INCRBY"):
		return keyAccess{acl.Read, acl.Read}
	}
	return keyAccess{acl.Read | acl.Write, acl.Read | acl.Write}
}

// lockNames returns the locks that a command of that family names.
func (s *Spec) lockNames(args []string) []string {
	switch s.Name {
	case "lock.scan":
		return nil
	case "lock.acquireall":
		var names []string
		for _, position := range (KeySpec{CountAt: 1}).Positions(args) {
			names = append(names, args[position])
		}
		return names
	}
	return args[1:2]
}
