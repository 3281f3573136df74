// Command reference writes the command reference, from the table that a node serves:
//
//	go run ./test/reference docs/commands.md
package main

import (
	"fmt"
	"os"

	"github.com/latchkey-kv/latchkey/server"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: reference FILE")
		os.Exit(2)
	}
	if err := os.WriteFile(os.Args[1], []byte(page(server.Table())), 0o644); err != nil {
		fmt.Fprintln(os.Stderr, "reference:", err)
		os.Exit(1)
	}
}
