package command

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Term is one part of a Spec's Syntax: a word, or a group of other terms.
type Term struct {
	// Word is a keyword, or the name of a value. It is empty in a group.
	Word string
	// Choices are the sequences of which a group stands for one.
	Choices  [][]Term
	Optional bool
	Repeats  bool
}

// IsKeyword reports whether the term is a word that stands for itself.
func (t Term) IsKeyword() bool { return t.Word != "" && t.Word == strings.ToUpper(t.Word) }

// IsKey reports whether the term is a value that names a key.
func (t Term) IsKey() bool {
	return t.Word == "key" || t.Word == "newkey" || t.Word == "source" || t.Word == "destination"
}

// Terms returns the row's Syntax as a tree. It panics if the Syntax is malformed.
func (s *Spec) Terms() []Term {
	terms, err := ParseSyntax(s.Syntax)
	if err != nil {
		panic(fmt.Sprintf("command: the Syntax of %s: %v", s.Name, err))
	}
	return terms
}

var syntaxMarks = strings.NewReplacer("[", " [ ", "]", " ] ", "(", " ( ", ")", " ) ", "|", " | ", "...", " ... ")

// ParseSyntax reads the notation of Spec.Syntax. It makes "x y [x y ...]" one
// term that repeats, and a group of one term that term.
func ParseSyntax(syntax string) ([]Term, error) {
	p := syntaxParser{tokens: strings.Fields(syntaxMarks.Replace(syntax))}
	terms := p.sequence()
	p.expect("")
	return terms, p.err
}

type syntaxParser struct {
	tokens []string
	err    error
}

// peek returns the next token, which at the end, or after an error, is empty.
func (p *syntaxParser) peek() string {
	if len(p.tokens) == 0 || p.err != nil {
		return ""
	}
	return p.tokens[0]
}

func (p *syntaxParser) accept(token string) bool {
	if p.peek() != token {
		return false
	}
	p.tokens = p.tokens[min(1, len(p.tokens)):]
	return true
}

func (p *syntaxParser) expect(token string) {
	if !p.accept(token) && p.err == nil {
		p.err = fmt.Errorf("found %q in place of %q", p.peek(), token)
	}
}

func (p *syntaxParser) sequence() (terms []Term) {
	for {
		switch word := p.peek(); word {
		case "", "]", ")", "|", "...":
			return terms
		case "(":
			terms = append(terms, p.group("(", ")").Simplified())
		case "[":
			terms = appendOptional(terms, p.group("[", "]"))
		default:
			p.accept(word)
			terms = append(terms, Term{Word: word})
		}
	}
}

func (p *syntaxParser) group(opening, closing string) (group Term) {
	p.expect(opening)
	for more := true; more; more = p.accept("|") {
		choice := p.sequence()
		if len(choice) == 0 && p.err == nil {
			p.err = fmt.Errorf("found %q in place of a word", p.peek())
		}
		group.Choices = append(group.Choices, choice)
	}
	group.Repeats = p.accept("...")
	p.expect(closing)
	return group
}

// appendOptional folds into a group the terms before it, if they are what it repeats.
func appendOptional(terms []Term, group Term) []Term {
	first := len(terms) - len(group.Choices[0])
	if group.Repeats && len(group.Choices) == 1 && first >= 0 && reflect.DeepEqual(terms[first:], group.Choices[0]) {
		return append(slices.Clip(terms[:first]), group.Simplified())
	}
	group.Optional = true
	return append(terms, group.Simplified())
}

// Simplified returns the only term of a group, with the group's marks, or else t itself.
func (t Term) Simplified() Term {
	if len(t.Choices) != 1 || len(t.Choices[0]) != 1 {
		return t
	}
	only := t.Choices[0][0]
	only.Optional, only.Repeats = only.Optional || t.Optional, only.Repeats || t.Repeats
	return only
}
