package generate

import (
	"crypto/sha1"
	"fmt"
)

var scripts = pool{
	usual: []string{
		`return {KEYS[1], ARGV[1], #KEYS, #ARGV}`,
		`return redis.call('GET', KEYS[1])`,
		`return redis.call('SET', KEYS[1], ARGV[1])`,
		`return redis.pcall('INCRBYFLOAT', KEYS[1], ARGV[1])`,
		`redis.call('RPUSH', KEYS[1], unpack(ARGV)) return redis.call('LPOP', KEYS[1])`,
		`redis.setresp(3) return {redis.pcall('ZRANGE', KEYS[1], 0, 2, 'WITHSCORES'), redis.pcall('HGET', KEYS[1], 'none')}`,
		`local n = tonumber(ARGV[1]) return {tostring(n), n and tostring(n * 2), type(ARGV[2])}`,
		`return {cjson.encode(ARGV), cmsgpack.pack(KEYS), redis.sha1hex(ARGV[1] or '')}`,
		`return string.format('%q %5s', ARGV[1] or '', string.upper(KEYS[1] or ''))`,
		`redis.call('SELECT', 1) return redis.call('APPEND', 'string:0', 'x')`,
		`redis.call('DEL', KEYS[1]) return redis.error_reply(ARGV[1])`,
		`return {true, false, 3.99, {ok = 'fine'}, {double = 1.5}, {map = {a = 1}}, nil, 'unseen'}`,
		"#!lua flags=no-writes\nreturn redis.call('TYPE', KEYS[1])",
		"#!lua flags=no-writes\nreturn redis.call('DEL', KEYS[1])",
	},
	edges: []string{
		``, `return (`, `error('mine')`, `error({err = 'CODE mine'})`, `return nothing`, `global = 1`, `return redis.call()`,
		`return redis.call('nothing')`, `return redis.call('GET')`, `return redis.call('GET', {})`, `return redis.call('MULTI')`,
		"#!python\nreturn 1", "#!lua flags=x\nreturn 1", "#!lua", "#!lua name=x\nreturn 1",
	},
}

var libraries = pool{
	usual: []string{
		"#!lua name=one\nredis.register_function('put', function(keys, args) return redis.call('SET', keys[1], args[1]) end)",
		"#!lua name=two\nredis.register_function{function_name = 'look', flags = {'no-writes'}, description = 'Looks.'," +
			" callback = function(keys, args) return {redis.pcall('TYPE', keys[1]), args} end}",
		"#!lua name=one\nredis.register_function('fail', function(keys) redis.call('DEL', keys[1]) error('mine') end)",
		"#!lua name=three\nredis.register_function('put', function() return 3 end)",
	},
	edges: []string{
		"", "return 1", "#!lua\nreturn 1", "#!lua name=one\nreturn 1", "#!lua name=a-b\nreturn 1", "#!python name=x\npass",
		"#!lua name=x\nredis.call('PING')", "#!lua name=x\nredis.register_function('a b', function() end)",
		"#!lua name=x\nredis.register_function('f')", "#!lua name=x y=z\nreturn 1",
	},
}

func scriptDigests() pool {
	digests := pool{edges: []string{"", "x", fmt.Sprintf("%040d", 0), fmt.Sprintf("%X", sha1.Sum([]byte(scripts.usual[0])))}}
	for _, script := range scripts.usual {
		digests.usual = append(digests.usual, fmt.Sprintf("%x", sha1.Sum([]byte(script))))
	}
	return digests
}

func scriptFixture() [][]string {
	return [][]string{
		{"SCRIPT", "LOAD", scripts.usual[0]}, {"SCRIPT", "LOAD", scripts.usual[1]}, {"SCRIPT", "LOAD", scripts.usual[2]},
		{"FUNCTION", "LOAD", libraries.usual[0]}, {"FUNCTION", "LOAD", libraries.usual[1]},
	}
}
