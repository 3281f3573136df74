package upgrade

// These scripts turn what a script can see into stored state, which a digest covers.

// keep adds to a hash of all that has been seen. Its DEL lets the SET into a full store.
const keep = `
local function keep(seen)
	redis.call('DEL', 'nothing')
	redis.call('SELECT', 9)
	redis.call('SET', 'seen', redis.sha1hex(tostring(redis.pcall('GET', 'seen')) .. cmsgpack.pack(seen)))
end
`

// keepReply runs a command in the protocol of its first argument.
const keepReply = keep + `
redis.setresp(table.remove(ARGV, 1))
keep{redis.pcall(unpack(ARGV))}`

// keepRights asks whether the user may run each of some commands.
const keepRights = keep + `
local rights = {}
for i, command in ipairs(ARGV) do
	rights[i] = {pcall(redis.acl_check_cmd, unpack(cjson.decode(command)))}
end
keep(rights)`

// keepSandbox walks the globals.
const keepSandbox = keep + `
local function walk(t, into)
	for name, value in pairs(t) do
		if type(value) == 'table' and name ~= '_G' then
			into[#into + 1] = walk(value, {name})
		else
			into[#into + 1] = {name, (type(value) == 'number' or type(value) == 'string') and value or type(value)}
		end
	end
	return into
end
keep(walk(_G, {}))`

// keepLibraryResults calls every function of some libraries with every pair of some values.
const keepLibraryResults = keep + `
local function values() return {0, -3, 2.5, '', 'a b', '%5.2f %q', '(%a+)', '[1,{"a":null}]', '>Is', {1, 'x'}, {a = true}} end
local results = {}
local function show(ok, result) return {ok, type(result) == 'table' and #result or type(result) == 'function' or tostring(result)} end
local basics = {tonumber, select, unpack, error, redis.sha1hex}
for _, library in ipairs{string, table, math, bit, struct, cmsgpack, {cjson.encode, cjson.decode}, basics} do
	for _, f in pairs(library) do
		for i = 1, type(f) == 'function' and #values() or 0 do
			for j = 1, #values() do results[#results + 1] = show(pcall(f, values()[i], values()[j])) end
		end
	end
end
keep(results)`

// untilStopped returns a script that counts how often it can do something before its
// budget ends. It first spends nearly all of level 1's steps, by a command that is
// charged much and does little.
func untilStopped(work string) string {
	return `
redis.call('SET', 'turns', 0)
local missing = {}
for i = 1, 6030 do missing[i] = 'x' end
redis.call('PFCOUNT', unpack(missing))
for turn = 1, 1e5 do
	redis.call('SELECT', 0)
	redis.call('SET', 'turns', turn)
	` + work + `
end`
}

// luaWork has something of each part of Lua that is charged for.
var luaWork = []string{
	`local n = 0 for i = 1, 50 do n = n + i % 7 end`,
	`local s = '' for i = 1, 20 do s = s .. i end`,
	`local t = {} for i = 1, 20 do t[i] = -i t['k' .. i] = {} end table.sort(t) table.concat(t, ',')`,
	`local t = {} for i = 1, 20 do table.insert(t, 1, i) end for _ in pairs(t) do table.remove(t) end`,
	`local function f(n, ...) if n > 0 then return 1 + f(n - 1, n, ...) end return 0 end f(10)`,
	`string.format('%5s %q %.3f', 'a', 'b', turn):gsub('%s+', '_'):upper():rep(9):find('Q.*Z')`,
	`cjson.decode(cjson.encode{a = {1, 2.5, 'text'}, b = turn})`,
	`cmsgpack.unpack(cmsgpack.pack{1, 'two', {3}}) struct.unpack('>Is', struct.pack('>Is', turn, 'a'))`,
	`redis.sha1hex(tostring(math.random(9) ^ bit.band(turn, 7))) pcall(error, 'mine')`,
	`coroutine.wrap(function() coroutine.yield() end)()`,
}

// pastOtherLimits are stopped by something other than their steps, after some writes.
var pastOtherLimits = []string{
	`for turn = 1, 1000 do redis.call('SET', 'turns', turn) local _ = string.rep('x', 2^22) end`,
	`for turn = 1, 5000 do redis.call('SET', 'turns', turn) coroutine.wrap(function() coroutine.yield() end)() end`,
	`local function down(turn) redis.call('SET', 'turns', turn) down(turn + 1) end down(1)`,
}

// foldIntoLock moves what the scripts above have stored to where no flush reaches: the
// name of a lock that is held for years.
const foldIntoLock = `
local turns = redis.pcall('GET', 'turns')
redis.call('SELECT', 9)
local name = redis.sha1hex(cmsgpack.pack(turns, redis.pcall('GET', 'seen')))
redis.call('LOCK.ACQUIRE', name, 'owner', '315000000000')`
