package script

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
	"github.com/latchkey-kv/latchkey/resp"
)

// redisVersion is a release of Redis, as a script is told it.
type redisVersion struct {
	text   string
	number int
}

var (
	redis72 = redisVersion{"7.2.0", 0x07_02_00}
	redis74 = redisVersion{"7.4.0", 0x07_04_00}
)

const (
	// stepsASecond is about how fast a script runs.
	stepsASecond = 2e8

	logLevels = 4
	// A line of the log costs a write to a file, so it is charged for and its length is limited.
	logSteps = 20_000
	logBytes = 1024

	// What the cheapest command costs, and each argument besides its bytes.
	commandSteps  = 150
	argumentSteps = 60
)

// basicAPI is the part of the table redis that a library has while it registers.
func (b *sandbox) basicAPI(version redisVersion) []lua.Entry {
	return []lua.Entry{
		{Name: "log", Run: b.log},
		{Name: "LOG_DEBUG", Value: lua.Int(0)},
		{Name: "LOG_VERBOSE", Value: lua.Int(1)},
		{Name: "LOG_NOTICE", Value: lua.Int(2)},
		{Name: "LOG_WARNING", Value: lua.Int(3)},
		{Name: "REDIS_VERSION", Value: lua.String(version.text)},
		{Name: "REDIS_VERSION_NUM", Value: lua.Int(version.number)},
	}
}

func (b *sandbox) commandAPI() []lua.Entry {
	return []lua.Entry{
		{Name: "call", Run: b.call},
		{Name: "pcall", Run: func(s *lua.State) { result, _ := b.command(s); s.Push(result) }},
		{Name: "acl_check_cmd", Run: b.checkACL},
		{Name: "setresp", Run: b.setProtocol},
		{Name: "sha1hex", Run: sha1Hex},
		{Name: "error_reply", Run: errorReply},
		{Name: "status_reply", Run: statusReply},
		{Name: "set_repl", Run: setReplication},
		{Name: "REPL_NONE", Value: lua.Int(0)},
		{Name: "REPL_AOF", Value: lua.Int(1)},
		{Name: "REPL_SLAVE", Value: lua.Int(2)},
		{Name: "REPL_REPLICA", Value: lua.Int(2)},
		{Name: "REPL_ALL", Value: lua.Int(3)},
	}
}

// legacyAPI is what old scripts call, and functions do not have.
func legacyAPI() []lua.Entry {
	return []lua.Entry{
		{Name: "replicate_commands", Run: func(s *lua.State) { s.Push(lua.True) }},
		{Name: "breakpoint", Run: func(s *lua.State) { s.Push(lua.False) }},
		{Name: "debug", Run: func(*lua.State) {}},
	}
}

// clock estimates how long the run has taken from its steps, so that every replica finds the same.
func clock(s *lua.State) { s.Push(lua.Number(float64(s.Spent()) / stepsASecond)) }

func errorTable(s *lua.State, text string) lua.Value { return tagged(s, keyErr, lua.String(text)) }

func throw(s *lua.State, text string) { s.Throw(errorTable(s, text)) }

func (b *sandbox) call(s *lua.State) {
	result, failed := b.command(s)
	if failed {
		s.Throw(result)
	}
	s.Push(result)
}

func (b *sandbox) command(s *lua.State) (result lua.Value, failed bool) {
	args, err := commandArgs(s)
	if err != nil {
		return errorTable(s, err.Error()), true
	}
	b.replies.Truncate(0)
	b.host.Call(args, &b.replies, s)
	s.Alloc(b.replies.Len())
	reply := string(b.replies.Bytes())
	return (&replyReader{s, reply}).value(), reply[0] == '-'
}

func commandArgs(s *lua.State) ([]string, error) {
	s.Step(commandSteps + argumentSteps*len(s.Args()))
	if len(s.Args()) == 0 {
		return nil, refusal("ERR Please specify at least one argument for this redis lib call")
	}
	args := make([]string, len(s.Args()))
	for i, arg := range s.Args() {
		switch arg.Kind() {
		case lua.KindString:
			args[i] = arg.Text()
		case lua.KindNumber:
			args[i] = resp.FormatDouble(arg.Float())
		default:
			return nil, refusal("ERR Lua redis lib command arguments must be strings or integers")
		}
		s.Step(len(args[i]) / 4)
	}
	return args, nil
}

func (b *sandbox) checkACL(s *lua.State) {
	args, err := commandArgs(s)
	permitted := false
	if err == nil {
		permitted, err = b.host.Permits(args)
	}
	if err != nil {
		throw(s, err.Error())
	}
	s.Push(lua.Bool(permitted))
}

func (b *sandbox) setProtocol(s *lua.State) {
	if len(s.Args()) != 1 {
		throw(s, "ERR redis.setresp() requires one argument.")
	}
	f, _ := s.ToNumber(s.Arg(1))
	version := lua.ToInt64(f)
	if version != int64(resp.RESP2) && version != int64(resp.RESP3) {
		throw(s, "ERR RESP version must be 2 or 3.")
	}
	b.replies.Protocol = resp.Protocol(version)
}

func (b *sandbox) log(s *lua.State) {
	if len(s.Args()) < 2 {
		throw(s, "ERR redis.log() requires two arguments or more.")
	}
	f, ok := s.ToNumber(s.Arg(1))
	if !ok {
		throw(s, "ERR First argument must be a number (log level).")
	}
	level := lua.ToInt64(f)
	if level < 0 || level >= logLevels {
		if b.isRedis8 {
			throw(s, "ERR Invalid log level.")
		}
		throw(s, "ERR Invalid debug level.")
	}
	s.Step(logSteps + len(s.Args()))
	var line strings.Builder
	for _, arg := range s.Args()[1:] {
		if text, ok := s.ToText(arg); ok && line.Len() < logBytes {
			line.WriteString(text[:min(len(text), logBytes-line.Len())] + " ")
		}
	}
	if b.host != nil {
		b.host.Log(int(level), strings.TrimSuffix(line.String(), " "))
	}
}

func sha1Hex(s *lua.State) {
	const digestSteps, digestBytes = 60, 40
	if len(s.Args()) != 1 {
		throw(s, "ERR wrong number of arguments")
	}
	text, _ := s.ToText(s.Arg(1))
	s.Step(digestSteps + len(text)/2)
	s.Alloc(digestBytes)
	s.Push(lua.String(SHA(text)))
}

const errReplyArgs = "ERR wrong number or type of arguments"

func hasOneString(s *lua.State) bool { return len(s.Args()) == 1 && s.Arg(1).Kind() == lua.KindString }

// errorReply takes the first word for the error's code, unless it is the only one.
func errorReply(s *lua.State) {
	if !hasOneString(s) {
		s.Push(errorTable(s, errReplyArgs))
		return
	}
	s.Alloc(len(s.Arg(1).Text()))
	code, message, hasCode := strings.Cut(strings.TrimPrefix(lua.CString(s.Arg(1).Text()), "-"), " ")
	if !hasCode {
		code, message = "ERR", code
	}
	s.Push(errorTable(s, code+" "+strings.Trim(message, "\r\n")))
}

func statusReply(s *lua.State) {
	if hasOneString(s) {
		s.Push(tagged(s, keyOK, s.Arg(1)))
	} else {
		s.Push(errorTable(s, errReplyArgs))
	}
}

// setReplication only checks its argument: every replica makes every write.
func setReplication(s *lua.State) {
	if len(s.Args()) != 1 {
		throw(s, "ERR redis.set_repl() requires one argument.")
	}
	if f, _ := s.ToNumber(s.Arg(1)); lua.ToInt64(f)&^3 != 0 {
		throw(s, "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.")
	}
}
