// Package glob matches the patterns of KEYS, SCAN and PSUBSCRIBE: * for any
// run of bytes, ? for one, [a-z] and [^a-z] for one of a class, \ to escape.
//
// Matching never goes back in the text. A byte of it costs at most one step for
// every 64 bytes of pattern, so callers hold patterns to limits.PatternBytes.
package glob

import "strings"

// Pattern is a pattern made ready for many texts. Goroutines may share it.
type Pattern struct {
	source string
	// automaton is nil if stars are the only special bytes.
	automaton *automaton
	// starred is then the source with no two stars in a row.
	starred string
}

// Compile prepares a pattern. Every string is one.
func Compile(pattern string) Pattern {
	if strings.ContainsAny(pattern, `?[\`) {
		return Pattern{source: pattern, automaton: newAutomaton(pattern)}
	}
	starred := pattern
	for strings.Contains(starred, "**") {
		starred = strings.ReplaceAll(starred, "**", "*")
	}
	return Pattern{source: pattern, starred: starred}
}

// Match compiles a pattern for a single text.
func Match(pattern, text string) bool { return Compile(pattern).Match(text) }

// Match reports whether the pattern matches all of text.
func (p Pattern) Match(text string) bool {
	switch {
	case text == "": // as in Redis, two stars do not match it
		return p.source == "" || p.source == "*"
	case p.automaton != nil:
		return p.automaton.accepts(text)
	}
	return matchStarred(p.starred, text)
}

// Steps bounds the work of matching a text.
func (p Pattern) Steps(text string) int {
	if p.automaton != nil {
		return len(text) * len(p.automaton.words)
	}
	return len(text) / 2
}

// matchStarred takes each run between two stars at its first place in the text,
// which leaves the most room for the rest.
func matchStarred(pattern, text string) bool {
	run, pattern, more := strings.Cut(pattern, "*")
	if !more {
		return run == text
	}
	text, found := strings.CutPrefix(text, run)
	for found {
		if run, pattern, more = strings.Cut(pattern, "*"); !more {
			return strings.HasSuffix(text, run)
		}
		_, text, found = strings.Cut(text, run)
	}
	return false
}
