package lua

// indexSite is a compiled object[key], to be read or assigned to.
type indexSite struct {
	operands
	from *origin // of the object
	line int
}

func (c *compiler) indexSite(e indexExpr, line int) *indexSite {
	return &indexSite{c.operands(e.object, e.key), originOf(e.object), line}
}

//go:noinline
func (e globalExpr) compile(c *compiler) evaluator {
	c.steps += 2
	return func(s *State) Value {
		if v := s.Globals.valueAt(s.find(s.Globals, e.name)); !v.IsNil() {
			return v
		}
		s.frame().line = e.line
		return s.delegate(s.Globals.Value(), e.name, nil)
	}
}

func (e indexExpr) compile(c *compiler) evaluator {
	c.steps += 2
	site := c.indexSite(e, e.line)
	if name := site.right.constant; name != nil && name.kind == KindString {
		return func(s *State) Value {
			object := site.left.value(s)
			if t := object.Table(); t != nil {
				if v := t.valueAt(s.find(t, *name)); !v.IsNil() {
					return v
				}
			}
			s.frame().line = site.line
			return s.delegate(object, *name, site.from)
		}
	}
	return func(s *State) Value {
		object := site.left.value(s)
		site.hold(s, object)
		key := site.right.value(s)
		site.release(s)
		if t := object.Table(); t != nil {
			if item := t.item(key); item != nil && !item.IsNil() {
				return *item
			}
		}
		s.frame().line = site.line
		return s.index(object, key, site.from)
	}
}

func (site *indexSite) store(s *State, object, key, value Value) {
	s.frame().line = site.line
	if t := object.Table(); t != nil && t.Meta == nil && !t.Frozen {
		*s.place(t, key) = value
	} else {
		s.setIndex(object, key, value, site.from)
	}
}
