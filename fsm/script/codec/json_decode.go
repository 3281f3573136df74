package codec

import "github.com/latchkey-kv/latchkey/fsm/script/lua"

type jsonDecoder struct {
	jsonScanner
	deepest, depth int
	marksArrays    bool
}

func (j *JSON) decode(s *lua.State) {
	s.CheckArg(len(s.Args()) == 1, 1, "expected 1 argument")
	text := s.TextArg(1)
	if len(text) >= 2 && (text[0] == 0 || text[1] == 0) {
		s.Errorf("JSON parser does not support UTF-16 or UTF-32")
	}
	s.Step(len(text) / 2)
	d := jsonDecoder{jsonScanner: jsonScanner{s: s, text: text, lenient: j.decodeInvalid == on}, deepest: min(j.decodeDepth, maxDepth)}
	d.marksArrays = j.decodeMarked == on
	v := d.value(d.next())
	d.expect(d.next(), tokenEnd, "the end")
	s.Push(v)
}

func (d *jsonDecoder) expect(found, want token, what string) {
	if found != want {
		d.refuse(found, what)
	}
}

func (d *jsonDecoder) refuse(found token, expected string) {
	d.s.Errorf("Expected %s but found %s at character %d", expected, tokenNames[found], d.tokenAt+1)
}

func (d *jsonDecoder) value(first token) lua.Value {
	switch {
	case first == tokenObjectBegin:
		return d.container(tokenObjectEnd, "comma or object end")
	case first == tokenArrayBegin:
		return d.container(tokenArrayEnd, "comma or array end")
	case !first.hasValue():
		d.refuse(first, "value")
	}
	return d.scanned
}

// container reads entries, and the commas between them, up to a closing token.
func (d *jsonDecoder) container(closing token, expected string) lua.Value {
	d.depth++
	if d.depth > d.deepest {
		d.s.Errorf("Found too many nested data structures (%d) at character %d", d.depth, d.at)
	}
	d.s.Descend()
	table := d.s.NewTable(0, 0)
	if d.marksArrays && closing == tokenArrayEnd {
		table.Meta = d.s.NewTable(0, 1)
		d.s.RawSet(table.Meta, keyArrayMark, lua.True)
	}
	for t, i := d.next(), 1; i > 1 || t != closing; t, i = d.next(), i+1 {
		if closing == tokenArrayEnd {
			d.s.SetItem(table, i, d.value(t))
		} else {
			d.member(table, t)
		}
		if t = d.next(); t == closing {
			break
		}
		d.expect(t, tokenComma, expected)
	}
	d.s.Ascend()
	d.depth--
	return table.Value()
}

func (d *jsonDecoder) member(object *lua.Table, first token) {
	d.expect(first, tokenString, "object key string")
	key := d.scanned
	d.expect(d.next(), tokenColon, "colon")
	d.s.RawSet(object, key, d.value(d.next()))
}
