package command_test

// The files in testdata are transcripts. A line is a comment, or a command with
// its reply on the next line:
//
//	> GET k        Redis 8.8 gives the same reply, and the tests check that
//	! TTL k        only Latchkey gives just this reply; Redis still gets the command
//	@ sleep 1500   moves Latchkey's clock on, in milliseconds
//	@ resp 3       changes the protocol
//	@ db 2         changes the database
//
// Write the commands, and let "go test ./fsm/command -update" fill in the replies.

import (
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/test/support/realredis"
)

var update = flag.Bool("update", false, "rewrite the replies in the transcripts")

type exchange struct {
	line  int
	text  string
	kind  byte
	args  []string
	reply string
}

func eachTranscript(t *testing.T, run func(t *testing.T, path string, lines []exchange)) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no transcripts")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var lines []exchange
			for i, text := range strings.Split(strings.TrimRight(string(content), "\n"), "\n") {
				switch {
				case text == "" || text[0] == '#':
					lines = append(lines, exchange{text: text})
				case len(text) > 2 && strings.Contains(">!@", text[:1]) && text[1] == ' ':
					args, ok := resp.SplitInline(text[2:])
					if !ok {
						t.Fatalf("%s:%d: unbalanced quotes", path, i+1)
					}
					lines = append(lines, exchange{line: i + 1, text: text, kind: text[0], args: args})
				default:
					lines[len(lines)-1].reply = text
				}
			}
			run(t, path, lines)
		})
	}
}

func TestTranscripts(t *testing.T) {
	eachTranscript(t, func(t *testing.T, path string, lines []exchange) {
		cluster := fsmtest.New(t, fsm.NoObserver{})
		var rewritten strings.Builder
		for _, e := range lines {
			rewritten.WriteString(e.text + "\n")
			switch e.kind {
			case '@':
				direct(t, cluster, e)
			case '>', '!':
				got := cluster.Show(e.args...)
				rewritten.WriteString(got + "\n")
				if got != e.reply && !*update {
					t.Errorf("%s:%d: %s\n got %s\nwant %s", path, e.line, e.text, got, e.reply)
				}
				cluster.Check()
			}
		}
		if *update {
			if err := os.WriteFile(path, []byte(rewritten.String()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func direct(t *testing.T, cluster *fsmtest.Cluster, e exchange) {
	n, _ := strconv.Atoi(e.args[len(e.args)-1])
	switch e.args[0] {
	case "sleep":
		cluster.Sleep(int64(n))
	case "resp":
		cluster.Protocol = resp.Protocol(n)
	case "db":
		cluster.DB = n
	default:
		t.Fatalf("line %d: unknown directive", e.line)
	}
}

func TestTranscriptsAgreeWithRedis(t *testing.T) {
	server := realredis.Start8(t)
	eachTranscript(t, func(t *testing.T, path string, lines []exchange) {
		redis := server.Dial(t)
		redis.Do("FLUSHALL")
		for _, e := range lines {
			switch {
			case e.kind == '@' && e.args[0] == "resp":
				redis.Do("HELLO", e.args[1])
			case e.kind == '@' && e.args[0] == "db":
				redis.Do("SELECT", e.args[1])
			case e.kind == '!' && e.reply != "(blocked)":
				redis.Do(e.args...)
			case e.kind == '>':
				if got := redis.Do(e.args...).String(); got != e.reply {
					t.Errorf("%s:%d: %s\nRedis gives %s\n   not      %s", path, e.line, e.text, got, e.reply)
				}
			}
		}
	})
}
