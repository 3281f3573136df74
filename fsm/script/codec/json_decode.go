package codec

import "github.com/latchkey-kv/latchkey/fsm/script/lua"

type jsonDecoder struct {
	jsonScanner
	deepest, depth int
}

func (j *JSON) decode(s *lua.State) {
	s.CheckArg(len(s.Args()) == 1, 1, "expected 1 argument")
	text := s.TextArg(1)
	if len(text) >= 2 && (text[0] == 0 || text[1] == 0) {
		s.Errorf("JSON parser does not support UTF-16 or UTF-32")
	}
	s.Step(len(text) / 2)
	d := jsonDecoder{jsonScanner: jsonScanner{s: s, text: text, lenient: j.decodeInvalid == on}, deepest: min(j.decodeDepth, maxDepth)}
	v := d.value(d.next())
	d.expect(d.next(), tokenEnd, "the end")
	s.Push(v)
}

func (d *jsonDecoder) expect(t jsonToken, kind, what string) {
	if t.kind != kind {
		d.s.Errorf("Expected %s but found %s at character %d", what, t.kind, t.at+1)
	}
}

func (d *jsonDecoder) value(t jsonToken) lua.Value {
	switch t.kind {
	case tokenObjectBegin:
		return d.container(tokenObjectEnd, "comma or object end", d.member)
	case tokenArrayBegin:
		return d.container(tokenArrayEnd, "comma or array end", d.element)
	}
	if t.value.IsNil() {
		d.expect(t, tokenString, "value")
	}
	return t.value
}

// container reads entries, and the commas between them, up to a closing token.
func (d *jsonDecoder) container(closing, expected string, entry func(*lua.Table, int, jsonToken)) lua.Value {
	d.depth++
	if d.depth > d.deepest {
		d.s.Errorf("Found too many nested data structures (%d) at character %d", d.depth, d.at)
	}
	d.s.Descend()
	table := d.s.NewTable(0, 0)
	for t, i := d.next(), 1; i > 1 || t.kind != closing; t, i = d.next(), i+1 {
		entry(table, i, t)
		if t = d.next(); t.kind == closing {
			break
		}
		d.expect(t, tokenComma, expected)
	}
	d.s.Ascend()
	d.depth--
	return table.Value()
}

func (d *jsonDecoder) element(array *lua.Table, i int, first jsonToken) {
	d.s.SetItem(array, i, d.value(first))
}

func (d *jsonDecoder) member(object *lua.Table, _ int, key jsonToken) {
	d.expect(key, tokenString, "object key string")
	d.expect(d.next(), tokenColon, "colon")
	d.s.RawSet(object, key.value, d.value(d.next()))
}
