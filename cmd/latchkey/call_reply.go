package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/latchkey-kv/latchkey/resp"
)

// writeValues writes each value of a reply on a line, for scripts.
func writeValues(w *strings.Builder, v resp.Value, show func(string) string) {
	switch {
	case v.Items != nil:
		for _, item := range v.Items {
			writeValues(w, item, show)
		}
	case v.Type == '=':
		for _, line := range verbatimLines(v) {
			fmt.Fprintln(w, show(line))
		}
	default:
		fmt.Fprintln(w, show(v.Text))
	}
}

// verbatimLines takes a reply that is meant for people, as that of INFO is.
func verbatimLines(v resp.Value) (lines []string) {
	_, text, _ := strings.Cut(v.Text, ":") // its format comes first
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimRight(line, "\r\n"))
	}
	return lines
}

// writeTyped writes a reply much as redis-cli does. All lines but the first get an indent.
func writeTyped(w *strings.Builder, v resp.Value, indent string) {
	switch {
	case v.Type == '=':
		lines := verbatimLines(v)
		for i := range lines {
			lines[i] = printable(lines[i])
		}
		fmt.Fprintln(w, strings.Join(lines, "\n"+indent))
	case v.Type == '$', v.Null:
		fmt.Fprintln(w, v) // which quotes a string
	case v.Items == nil:
		v.Text = printable(v.Text)
		fmt.Fprintln(w, v)
	case len(v.Items) == 0:
		fmt.Fprintln(w, "(empty)")
	default:
		writeItems(w, v, indent)
	}
}

func writeItems(w *strings.Builder, v resp.Value, indent string) {
	step := 1
	if v.Type == '%' {
		step = 2
	}
	width := len(strconv.Itoa(len(v.Items) / step))
	for i := 0; i < len(v.Items); i += step {
		label := fmt.Sprintf("%*d) ", width, i/step+1)
		if step == 2 {
			label += printable(v.Items[i].String()) + " => "
		}
		if i > 0 {
			w.WriteString(indent)
		}
		w.WriteString(label)
		writeTyped(w, v.Items[i+step-1], indent+strings.Repeat(" ", len([]rune(label))))
	}
}
