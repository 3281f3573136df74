//go:build !linux

package wal

func (f systemFile) syncData() error { return f.Sync() }
