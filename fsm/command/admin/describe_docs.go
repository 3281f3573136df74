package admin

import (
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/resp"
)

// writeDocs writes what COMMAND DOCS says of each row. redis-cli makes its hints
// and its help from this.
func writeDocs(w *resp.Writer, rows []*command.Spec) {
	w.Map(len(rows))
	for _, row := range rows {
		if w.Full() {
			return
		}
		w.Bulk(row.Name)
		doc := document{texts: []string{"summary", row.Summary, "group", row.Group}, subcommands: row.Subcommands}
		doc.arguments = documentTerms(row.Terms())
		doc.write(w)
	}
}

// document is the description of a command, or of an argument.
type document struct {
	texts       []string // names and values in turn
	flags       []string
	arguments   []document
	subcommands []*command.Spec
}

func (d document) write(w *resp.Writer) {
	w.Map(len(d.texts)/2 + min(len(d.flags), 1) + min(len(d.arguments), 1) + min(len(d.subcommands), 1))
	for _, text := range d.texts {
		w.Bulk(text)
	}
	if len(d.flags) > 0 {
		w.Bulk("flags")
		writeStatusSet(w, d.flags)
	}
	if len(d.arguments) > 0 {
		w.Field("arguments").Array(len(d.arguments))
		for _, argument := range d.arguments {
			argument.write(w)
		}
	}
	if len(d.subcommands) > 0 {
		w.Bulk("subcommands")
		writeDocs(w, d.subcommands)
	}
}

func documentTerms(terms []command.Term) (docs []document) {
	for _, term := range terms {
		docs = append(docs, documentTerm(term))
	}
	return docs
}

func documentTerm(term command.Term) (doc document) {
	name, kind := strings.ToLower(firstWord(term)), "string"
	switch {
	case term.IsKey():
		kind = "key"
	case term.IsKeyword():
		kind, doc.texts = "pure-token", []string{"token", term.Word}
	case len(term.Choices) > 1:
		kind = "oneof"
		for _, choice := range term.Choices {
			doc.arguments = append(doc.arguments, documentTerm(command.Term{Choices: [][]command.Term{choice}}.Simplified()))
		}
	case isOption(term):
		// redis-cli follows an option as it is typed only if the value carries the token.
		option := term.Choices[0]
		doc = documentTerm(option[1])
		doc.texts = append(doc.texts, "token", option[0].Word)
		doc.flags = append(termFlags(term), doc.flags...)
		if term.Repeats {
			doc.flags = append(doc.flags, "multiple_token")
		}
		return doc
	case len(term.Choices) == 1:
		kind, doc.arguments = "block", documentTerms(term.Choices[0])
	}
	doc.texts, doc.flags = append([]string{"name", name, "type", kind}, doc.texts...), termFlags(term)
	return doc
}

// isOption reports whether a group is a keyword and its value.
func isOption(t command.Term) bool {
	if len(t.Choices) != 1 || len(t.Choices[0]) != 2 {
		return false
	}
	keyword, value := t.Choices[0][0], t.Choices[0][1]
	return keyword.IsKeyword() && !keyword.Optional &&
		!value.IsKeyword() && !isOption(value) && !value.Optional && (!value.Repeats || !t.Repeats)
}

func firstWord(t command.Term) string {
	if t.Word != "" {
		return t.Word
	}
	return firstWord(t.Choices[0][0])
}

func termFlags(t command.Term) (names []string) {
	if t.Optional {
		names = append(names, "optional")
	}
	if t.Repeats {
		names = append(names, "multiple")
	}
	return names
}
