package fault

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"
)

// journal is a round's history, for people: each command and each fault on a line.
type journal struct {
	mu       sync.Mutex
	file     *os.File
	lines    *bufio.Writer
	outcomes [unknown + 1]int
}

func newJournal(path string) (*journal, error) {
	file, err := os.Create(path)
	return &journal{file: file, lines: bufio.NewWriter(file)}, err
}

// note also flushes, so that a simulation which panics leaves its history. close reports any error.
func (j *journal) note(at time.Duration, format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	fmt.Fprintf(j.lines, "%9.4f # %s\n", at.Seconds(), fmt.Sprintf(format, args...))
	_ = j.lines.Flush()
}

func (j *journal) command(client int, node *Node, args []string, res result) {
	reply := res.outcome.String()
	if res.Type != 0 {
		reply = fmt.Sprintf("%.200s", strings.ReplaceAll(plain(res.Value), "\r\n", " "))
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outcomes[res.outcome]++
	fmt.Fprintf(j.lines, "%9.4f %9.4f c%d %s %s -> %s\n", res.sent.Seconds(), res.ended.Seconds(), client, node.ID, strings.Join(args, " "), reply)
}

func (j *journal) close() error { return errors.Join(j.lines.Flush(), j.file.Close()) }
