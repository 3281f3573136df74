package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
)

const introduction = `# Commands

<!-- This page is generated from the command table: make docs -->

Those that Redis has too answer as in Redis 8.8, but for the [differences](differences.md).

Upper-case words stand for themselves, in any letter case. ` + "`[x]` is optional, `|` parts choices, and `...` repeats." + `

| Runs | Meaning |
|---|---|
| log | Through the log: it is answered once a majority has it on disk. |
| read | On the node that it is sent to, once the leader has confirmed that the node is current. |
| node | The node that it is sent to handles it, and goes to the leader only if the command is about the cluster or its data. |

`

type section struct{ group, title string }

const unsupported = "unsupported"

// sections come in this order. Any other group follows, under its own name.
var sections = []section{
	{"lock", "Locks"}, {"feed", "Feeds"}, {"generic", "Keys"}, {"string", "Strings"}, {"hash", "Hashes"}, {"list", "Lists"}, {"set", "Sets"},
	{"sorted-set", "Sorted sets"}, {"stream", "Streams"}, {"bitmap", "Bitmaps"}, {"hyperloglog", "HyperLogLog"}, {"geo", "Geo"},
	{"transactions", "Transactions"}, {"scripting", "Scripts and functions"}, {"pubsub", "Messages"},
	{"connection", "Connections"}, {"server", "Server"}, {"raft", "Cluster"}, {"sentinel", "Sentinel"},
}

func page(table *command.Table) string {
	listed := slices.Clone(sections)
	byGroup := map[string][]*command.Spec{}
	for _, row := range table.Rows() {
		if row.Run == nil && len(row.Subcommands) > 0 {
			continue
		}
		if row.Group != unsupported && !slices.ContainsFunc(listed, func(s section) bool { return s.group == row.Group }) {
			listed = append(listed, section{row.Group, strings.ToUpper(row.Group[:1]) + row.Group[1:]})
		}
		byGroup[row.Group] = append(byGroup[row.Group], row)
	}

	var contents, body strings.Builder
	for _, s := range listed {
		fmt.Fprintf(&contents, "[%s](#%s) ·\n", s.title, strings.ReplaceAll(strings.ToLower(s.title), " ", "-"))
		fmt.Fprintf(&body, "\n## %s\n\n| Command | What it does | Runs |\n|---|---|---|\n", s.title)
		for _, row := range byGroup[s.group] {
			fmt.Fprintf(&body, "| `%s` | %s | %s |\n", cell(row.Title()+" "+row.Syntax), prose(row.Summary), route(row))
		}
	}
	contents.WriteString("[Unsupported](#unsupported)\n")
	return introduction + contents.String() + body.String() + refusals(byGroup[unsupported])
}

func route(row *command.Spec) string {
	where := "read"
	if row.Has(command.Write) {
		where = "log"
	} else if row.Has(command.Stateless) {
		where = "node"
	}
	if row.Has(command.Blocking) {
		where += ", may wait"
	}
	return where
}

// refusals gives one line to the commands that are refused for the same reason.
func refusals(rows []*command.Spec) string {
	var reasons []string
	names := map[string][]string{}
	for _, row := range rows {
		if names[row.Summary] == nil {
			reasons = append(reasons, row.Summary)
		}
		names[row.Summary] = append(names[row.Summary], "`"+row.Title()+"`")
	}
	var text strings.Builder
	text.WriteString("\n## Unsupported\n\n| Commands | The error's advice |\n|---|---|\n")
	for _, reason := range reasons {
		fmt.Fprintf(&text, "| %s | %s |\n", strings.Join(names[reason], ", "), prose(strings.TrimPrefix(reason, "Is not supported: ")))
	}
	return text.String()
}

// cell keeps a bar from ending a table's cell, which it does even within backticks.
func cell(text string) string { return strings.ReplaceAll(strings.TrimSpace(text), "|", `\|`) }

var markup = strings.NewReplacer("*", `\*`, "<", `\<`, "~", `\~`)

func prose(text string) string { return cell(markup.Replace(text)) }
