package monitor

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/internal/logical"
)

// slowNode takes some time over each read index.
type slowNode struct {
	Node
	delay time.Duration
}

func (n slowNode) CatchUp() (logical.Time, error) {
	time.Sleep(n.delay)
	return 0, nil
}

func TestANodeIsReadyOnlyIfItGetsAReadIndexInTime(t *testing.T) {
	for delay, want := range map[time.Duration]int{leaderTimeout / 2: http.StatusOK, 2 * leaderTimeout: http.StatusServiceUnavailable} {
		synctest.Test(t, func(t *testing.T) {
			m, w, began := &monitor{Config: Config{Node: slowNode{delay: delay}}}, httptest.NewRecorder(), time.Now()
			m.serveReadiness(w, nil)
			if took := time.Since(began); w.Code != want || took > leaderTimeout {
				t.Errorf("with a read index after %v: got %d after %v, want %d", delay, w.Code, took, want)
			}
			time.Sleep(delay)
		})
	}
}
