package script

import (
	"crypto/sha1"
	"encoding/hex"
	"strings"
	"sync"

	"github.com/latchkey-kv/latchkey/fsm/script/lua"
	"github.com/latchkey-kv/latchkey/internal/limits"
)

const (
	// cachedSourceBytes bounds a cache by the source that it was compiled from.
	cachedSourceBytes = 4 * limits.ScriptSourceBytes
	// entryBytes is counted for any script besides its source, so that limits in
	// bytes bound the number of tiny ones too.
	entryBytes = 256
)

var errTooLong = refusef("ERR the script exceeds the limit of %d MiB of source", limits.ScriptSourceBytes/limits.MiB)

// Script is the body of an EVAL, compiled.
type Script struct {
	SHA   string
	Flags Flags
	chunk *lua.Chunk
}

// SHA returns the name by which a script is known: its SHA-1, in hexadecimal.
func SHA(source string) string {
	sum := sha1.Sum([]byte(source))
	return hex.EncodeToString(sum[:])
}

var compiledScripts cache[*Script]

// Compile returns the script with a source, whose SHA is given too.
func Compile(sha, source string) (*Script, error) {
	return compiledScripts.get(sha, source, func(sha, source string) (*Script, error) {
		flags, code, err := scriptHeader(source)
		if err != nil {
			return nil, err
		}
		chunk, err := lua.Compile(code, "@user_script")
		if err != nil {
			return nil, refusef("ERR Error compiling script (new function): %v", err)
		}
		return &Script{SHA: sha, Flags: flags, chunk: chunk}, nil
	})
}

// cache keeps what was compiled lately. It has two halves. When the newer half is full it replaces the
// older, so a script that is in use survives a flood of others.
type cache[T any] struct {
	mu           sync.Mutex
	newer, older map[string]T
	newerBytes   int
}

// get passes copies of the strings to compile, since they may be slices of a log entry.
func (c *cache[T]) get(sha, source string, compile func(sha, source string) (T, error)) (compiled T, err error) {
	if len(source) > limits.ScriptSourceBytes {
		return compiled, errTooLong
	}
	c.mu.Lock()
	compiled, isNewer := c.newer[sha]
	aged, isOlder := c.older[sha]
	c.mu.Unlock()
	if isNewer {
		return compiled, nil
	}
	compiled, sha = aged, strings.Clone(sha)
	if !isOlder {
		if compiled, err = compile(sha, strings.Clone(source)); err != nil {
			return compiled, err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	size := len(source) + entryBytes
	c.newerBytes += size
	if c.newer == nil || c.newerBytes > cachedSourceBytes/2 {
		c.newer, c.older, c.newerBytes = map[string]T{}, c.newer, size
	}
	c.newer[sha] = compiled
	return compiled, nil
}
