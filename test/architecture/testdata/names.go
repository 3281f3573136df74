package sample

import (
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm/command"
)

func init() {} // want: has an init function: list what it registers in one place

type row struct{ command.Spec }

func (row) init() {}

type connection struct{ last string }

type user struct{ Name string }

const exec = "exec"

func forbidden(spec *command.Spec, own row, c *connection, listed []string) {
	_ = spec.Name == "get"                          // want: tests a command's name: make the property a field of its row
	_ = exec != own.Name                            // want: tests a command's name: make the property a field of its row
	_ = spec.Title() == "GET"                       // want: tests a command's name: make the property a field of its row
	_ = strings.HasPrefix(spec.Name, "pubsub|")     // want: tests a command's name: make the property a field of its row
	_ = slices.Contains(listed, spec.Name)          // want: tests a command's name: make the property a field of its row
	_ = c.last == "acl|setuser"                     // want: tests a command's name: make the property a field of its row
	switch strings.TrimSuffix(spec.Name, "store") { // want: tests a command's name: make the property a field of its row
	case "sunion":
	}
	name := spec.Name
	_ = name == "set" // want: tests a command's name: make the property a field of its row
	c.last = name
}

func allowed(spec, other *command.Spec, u user, counts map[string]int) {
	_ = spec.Name == other.Name
	_ = spec.Name != ""
	_ = strings.Contains(spec.Name, "|")
	_ = spec.Group == "geo"
	_ = u.Name == "default"
	counts[spec.Name]++
	switch {
	case spec.Has(command.Write):
	}
}
