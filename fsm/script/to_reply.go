package script

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
	"github.com/latchkey-kv/latchkey/resp"
)

// maxReplyDepth is where a table that holds itself is cut off.
const maxReplyDepth = 1000

var lineBreaks = strings.NewReplacer("\r", " ", "\n", " ")

// replier writes what a script has returned as a reply. It ignores metatables.
type replier struct {
	s     *lua.State
	reply *resp.Writer
	// protocol is the script's own, which decides what its booleans mean.
	protocol resp.Protocol
}

func (r replier) value(v lua.Value, depth int) {
	r.s.Step(replyValueSteps)
	switch kind := v.Kind(); {
	case depth > maxReplyDepth:
		r.reply.Error("ERR reached lua stack limit")
	case kind == lua.KindString:
		r.reply.Bulk(r.text(v))
	case kind == lua.KindNumber:
		r.reply.Int(lua.ToInt64(v.Float()))
	case kind == lua.KindBool && r.protocol == resp.RESP2 && v.IsTrue():
		r.reply.Int(1)
	case kind == lua.KindBool && r.protocol == resp.RESP3:
		r.reply.Bool(v.IsTrue())
	case kind == lua.KindTable:
		if !r.scalar(v.Table()) {
			r.aggregate(v.Table(), depth+1)
		}
	default:
		r.reply.Null()
	}
}

// text charges for a string, which a small table may hold a million times.
func (r replier) text(v lua.Value) string {
	r.s.Keep(len(v.Text()))
	return v.Text()
}

func (r replier) field(t *lua.Table, key lua.Value, kind lua.Kind) (lua.Value, bool) {
	v := r.s.RawGet(t, key)
	return v, v.Kind() == kind
}

// scalar writes a table that stands for a single value, if it is one.
func (r replier) scalar(t *lua.Table) bool {
	if v, ok := r.field(t, keyErr, lua.KindString); ok {
		r.reply.Error(lua.CString(r.text(v)))
	} else if v, ok := r.field(t, keyOK, lua.KindString); ok {
		r.reply.Status(lua.CString(r.text(v)))
	} else if v, ok := r.field(t, keyDouble, lua.KindNumber); ok {
		r.s.Step(argumentSteps)
		r.reply.Double(v.Float())
	} else if v, ok := r.field(t, keyBigNumber, lua.KindString); ok {
		r.reply.Number('(', lineBreaks.Replace(r.text(v)))
	} else if v, ok := r.field(t, keyVerbatim, lua.KindTable); ok {
		format, hasFormat := r.field(v.Table(), keyFormat, lua.KindString)
		content, hasContent := r.field(v.Table(), keyString, lua.KindString)
		if !hasFormat || !hasContent {
			return false
		}
		r.reply.Verbatim((lua.CString(r.text(format)) + "   ")[:3], r.text(content))
	} else {
		return false
	}
	return true
}

func (r replier) aggregate(t *lua.Table, depth int) {
	if v, ok := r.field(t, keyMap, lua.KindTable); ok {
		r.reply.Map(r.count(v.Table()))
		for key, value := range r.s.Pairs(v.Table()) {
			r.value(key, depth)
			r.value(value, depth)
		}
	} else if v, ok := r.field(t, keySet, lua.KindTable); ok {
		r.reply.Set(r.count(v.Table()))
		for member := range r.s.Pairs(v.Table()) {
			r.value(member, depth)
		}
	} else {
		n := 0
		for ; !r.s.Item(t, n+1).IsNil(); n++ {
			r.s.Step(1)
		}
		r.reply.Array(n)
		for i := range n {
			r.value(r.s.Item(t, i+1), depth)
		}
	}
}

func (r replier) count(t *lua.Table) (pairs int) {
	for range r.s.Pairs(t) {
		pairs++
	}
	return pairs
}
