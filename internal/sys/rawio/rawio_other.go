//go:build !linux

package rawio

import "syscall"

// Only Linux lets a program call its kernel directly.
var read, write = syscall.Read, syscall.Write
