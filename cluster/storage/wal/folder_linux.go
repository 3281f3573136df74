package wal

import "syscall"

// syncData leaves out the file's times, which would cost a write to the journal.
func (f systemFile) syncData() error {
	for {
		if err := syscall.Fdatasync(int(f.Fd())); err != syscall.EINTR {
			return err
		}
	}
}
