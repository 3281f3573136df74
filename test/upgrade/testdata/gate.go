package level

import "os"

// Gate returns the level that brings something, unless a test leaves its gate out.
func Gate(name string, since Level) Level {
	if os.Getenv("GATE_LEFT_OUT") == name {
		return First
	}
	return since
}
