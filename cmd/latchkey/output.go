package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/latchkey-kv/latchkey/internal/display"
)

// jsonFlag is embedded by each subcommand that prints a table.
type jsonFlag struct {
	JSON bool `help:"Print JSON."`
}

func printJSON[T any](value T) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// printTable lines up rows, of which the first is the heading.
func printTable(rows [][]string) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = printable(cell); cell == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}

// warn prints one line on standard error.
func warn(format string, args ...any) {
	fmt.Fprintln(os.Stderr, "latchkey:", printable(fmt.Sprintf(format, args...)))
}

// printable quotes text that would break a line or drive a terminal.
func printable(text string) string { return display.Text(text) }

// roughly prints a duration with no more digits than a reader wants.
func roughly(d time.Duration) string {
	switch {
	case d >= time.Minute:
		d = d.Round(time.Second)
	case d >= time.Second:
		d = d.Round(100 * time.Millisecond)
	}
	return d.String()
}
