package monitor

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/cluster"
	"github.com/latchkey-kv/latchkey/internal/logical"
)

// slowNode takes some time over each read index.
type slowNode struct {
	Node
	delay  time.Duration
	isBusy bool
}

func (n slowNode) Status() cluster.Status { return cluster.Status{IsBusy: n.isBusy} }

func (n slowNode) CatchUp() (logical.Time, error) {
	time.Sleep(n.delay)
	return 0, nil
}

func TestANodeIsReadyOnlyIfItGetsAReadIndexInTimeOrIsBusy(t *testing.T) {
	for node, want := range map[slowNode]int{
		{delay: leaderTimeout / 2}: http.StatusOK, {delay: 2 * leaderTimeout}: http.StatusServiceUnavailable, {delay: 2 * leaderTimeout, isBusy: true}: http.StatusOK,
	} {
		synctest.Test(t, func(t *testing.T) {
			m, w, began := &monitor{Config: Config{Node: node}}, httptest.NewRecorder(), time.Now()
			m.serveReadiness(w, nil)
			if took := time.Since(began); w.Code != want || took > leaderTimeout {
				t.Errorf("with %+v: got %d after %v, want %d", node, w.Code, took, want)
			}
			time.Sleep(node.delay)
		})
	}
}
