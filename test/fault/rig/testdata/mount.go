package main

import (
	"syscall"

	"github.com/latchkey-kv/latchkey/test/fault/disk"
)

func init() { mount = func(drive *disk.Drive) { syscall.Drive = drive } }
