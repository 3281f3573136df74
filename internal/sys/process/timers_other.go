//go:build !linux

package process

// RelaxTimers does nothing: only Linux has such a setting.
func RelaxTimers() {}
