package trace

import (
	"strings"
	"testing"
	"time"

	"github.com/latchkey-kv/latchkey/internal/limits"
)

func TestALongCommandIsCutShort(t *testing.T) {
	value := strings.Repeat("v", limits.MonitoredBytes)
	got := string(formatLine(time.UnixMicro(5_000_007), 2, "lua", []string{"MSET", "k", value, "j", "w"}))
	want := `+5.000007 [2 lua] "MSET" "k" "` + value[11:] + `... (11 more bytes)" "... (2 more arguments)"` + "\r\n"
	if got != want {
		t.Errorf("got %.40s…%s", got, got[len(got)-60:])
	}
}
