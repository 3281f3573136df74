package logqueue

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
)

func start() (*Queue, *io.PipeReader) {
	q := New()
	r, w := io.Pipe()
	go q.Run(w, func(lines int64) { fmt.Fprintln(q, "dropped", lines) })
	return q, r
}

func flood(q *Queue, lines int) {
	for range lines {
		fmt.Fprintln(q, strings.Repeat("x", 1000))
	}
}

func TestEveryLineIsWrittenOrCounted(t *testing.T) {
	const lines = 3000
	q, r := start()
	flood(q, lines)
	written := 0
	scanner := bufio.NewScanner(r)
	for scanner.Scan() && strings.HasPrefix(scanner.Text(), "x") {
		written++
	}
	if want := fmt.Sprint("dropped ", lines-written); scanner.Text() != want || q.Dropped() == 0 {
		t.Errorf("got %q, want %q", scanner.Text(), want)
	}
}

func TestALineAfterAFlushOvertakesTheBacklog(t *testing.T) {
	q, r := start()
	flood(q, 3000)
	q.Flush(time.Millisecond)
	fmt.Fprintln(q, "last words")
	scanner := bufio.NewScanner(r)
	for range 2 { // one line may have been on its way
		if scanner.Scan(); scanner.Text() == "last words" {
			return
		}
	}
	t.Errorf("got %.20q", scanner.Text())
}

func TestLinesThatTheOutputRefusesAreCounted(t *testing.T) {
	q, r := start()
	r.Close()
	flood(q, 3)
	q.Flush(time.Minute)
	if q.Dropped() != 3 {
		t.Errorf("%d are counted", q.Dropped())
	}
}
