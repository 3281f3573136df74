//go:build !linux

package harness

import "syscall"

// childAttributes has nothing to add: only Linux ends a child with its parent.
func childAttributes() *syscall.SysProcAttr { return nil }
