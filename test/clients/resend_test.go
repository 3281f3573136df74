package clients

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

// counters are goroutines that each count up a key of their own through a stock client,
// and fail the test if any increment is applied twice.
type counters struct {
	t       *testing.T
	rounds  []atomic.Int64
	errors  atomic.Int64
	stopped atomic.Bool
	running sync.WaitGroup
}

// startCounters starts a goroutine for each length of pipeline.
func startCounters(t *testing.T, client *redis.Client, lengths ...int) *counters {
	c := &counters{t: t, rounds: make([]atomic.Int64, len(lengths))}
	for i, length := range lengths {
		c.running.Go(func() { c.count(client, i, length) })
	}
	t.Cleanup(func() {
		c.stopped.Store(true)
		c.running.Wait()
		_ = client.Close()
	})
	c.awaitProgress()
	return c
}

func (c *counters) count(client *redis.Client, id, length int) {
	key := "counter" + strconv.Itoa(id)
	var last, uncertain int64
	for !c.stopped.Load() {
		for _, reply := range increment(client, key, length) {
			switch value, err := reply.Result(); {
			case err != nil:
				c.errors.Add(1)
				if strings.HasPrefix(err.Error(), "UNCERTAIN") {
					uncertain++
				}
			case value <= last || value > last+uncertain+1:
				c.t.Errorf("in pipelines of %d, %s went from %d to %d, with %d uncertain", length, key, last, value, uncertain)
				c.stopped.Store(true)
				return
			default:
				last, uncertain = value, uncertain-(value-last-1)
			}
		}
		c.rounds[id].Store(last / int64(length))
	}
}

func increment(client *redis.Client, key string, times int) (replies []*redis.IntCmd) {
	ctx := context.Background()
	if times == 1 {
		return []*redis.IntCmd{client.Incr(ctx, key)}
	}
	pipe := client.Pipeline()
	for range times {
		replies = append(replies, pipe.Incr(ctx, key))
	}
	_, _ = pipe.Exec(ctx) // each reply has its own error
	return replies
}

// awaitProgress waits until every goroutine has been served a few more times.
func (c *counters) awaitProgress() {
	c.t.Helper()
	for i := range c.rounds {
		goal := c.rounds[i].Load() + 2
		harness.Eventually(c.t, "the counters to go on", func() error {
			if c.rounds[i].Load() < goal && !c.t.Failed() {
				return fmt.Errorf("counter %d stands still", i)
			}
			return nil
		})
	}
	if c.t.Failed() {
		c.t.FailNow()
	}
}

func (s site) failoverClient() *redis.Client {
	return redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "any-name", SentinelAddrs: s.Addrs()})
}

var tenSingles = []int{1, 1, 1, 1, 1, 1, 1, 1, 1, 1}

func TestGoRedisSentinelIsExactThroughChangesOfLeader(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"1", "2"} {
		t.Run("level "+level, func(t *testing.T) {
			s := layOutSite(t)
			for _, node := range s.Nodes {
				node.Env = append(node.Env, "LATCHKEY_MAX_LEVEL="+level)
			}
			s.Start()
			master := s.master()
			others := s.Others(master)
			// At level 1 a client moves to the leader whenever it dials, so it gets all its connections first.
			client := s.failoverClient()
			s.fillPool(client, len(tenSingles))
			counters := startCounters(t, client, tenSingles...)
			for _, leader := range []*harness.Node{others[0], master, others[1]} {
				s.Lead(leader)
				counters.awaitProgress()
			}
			if level == "2" {
				others[1].Kill()
				counters.awaitProgress()
				if now := s.master(); now != master {
					t.Errorf("the master has changed from %s, which still serves, to %s", master.ID, now.ID)
				}
			}
		})
	}
}

func (s site) fillPool(client *redis.Client, size int) {
	for range size {
		conn := client.Conn()
		defer conn.Close()
		s.must(conn.Ping(s.t.Context()).Err())
	}
}

func TestLongGoRedisSentinelIsExactThroughRestartsAndRemoval(t *testing.T) {
	harness.Long(t)
	s := layOutSite(t)
	s.Start()
	counters := startCounters(t, s.failoverClient(), 1, 1, 1, 1, 10, 5000)
	for _, alsoLeads := range []bool{true, false, true} {
		master := s.master()
		if alsoLeads {
			s.Lead(master)
		} else {
			s.Lead(s.Others(master)[0])
		}
		master.Stop()
		counters.awaitProgress()
		s.Start()
	}
	master := s.master()
	harness.Eventually(t, "the master to be removed", func() error {
		_, err := s.Others(master)[0].Try("RAFT.REMOVE", master.ID)
		return err
	})
	master.Wait()
	counters.awaitProgress()
}

func TestLongGoRedisSentinelIsExactThroughPartitions(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	for name, fault := range map[string]struct {
		ways   func(network, *harness.Node) network
		change func(*relay)
		leads  bool
	}{
		"a silent leader":   {network.around, (*relay).silence, true},
		"a silent follower": {network.around, (*relay).silence, false},
		"refused":           {network.around, (*relay).refuse, false},
		"unable to dial":    {network.dialledBy, (*relay).silence, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := layOutSite(t)
			between := newNetwork(t, s.Nodes)
			s.Start()
			master := s.master()
			if fault.leads {
				s.Lead(master)
			} else {
				s.Lead(s.Others(master)[0])
			}
			counters := startCounters(t, s.failoverClient(), 1, 1, 1, 1, 10)
			cut := time.Now()
			fault.ways(between, master).each(fault.change)
			counters.awaitProgress()
			t.Logf("served again after %v, and %d errors", time.Since(cut), counters.errors.Load())
			fault.ways(between, master).each((*relay).restore)
			s.Ready()
			counters.awaitProgress()
		})
	}
}

func TestGoRedisHearsOfAnOutageBeforeItResends(t *testing.T) {
	t.Parallel()
	// The first is go-redis's default, and the second was in its earlier releases.
	for _, readTimeout := range []time.Duration{0, 3 * time.Second} {
		t.Run(readTimeout.String(), func(t *testing.T) {
			s := layOutSite(t)
			s.Start()
			leader := s.Leader()
			followers := s.Others(leader)
			client := redis.NewClient(&redis.Options{Addr: leader.Addr, ReadTimeout: readTimeout})
			defer client.Close()
			s.must(client.Set(t.Context(), "n", 0, 0).Err())

			for _, node := range followers {
				node.Pause()
			}
			answered := make(chan *redis.IntCmd, 1)
			go func() { answered <- client.Incr(t.Context(), "n") }()
			select {
			case reply := <-answered:
				answered <- reply
			case <-time.After(6 * time.Second):
			}
			for _, node := range followers {
				node.Resume()
			}
			// On a loaded machine the command may not have left the node, and is then rightly sent again.
			if n, err := (<-answered).Result(); n != 1 && (err == nil || !strings.HasPrefix(err.Error(), "UNCERTAIN")) {
				t.Errorf("one INCR returned %d, %v", n, err)
			}
			s.Converge()
			if n := leader.Do("GET", "n").Text; n != "0" && n != "1" {
				t.Errorf("one INCR left %s", n)
			}
		})
	}
}

// go-redis resends the whole of a pipeline if the connection closes in the middle.
func TestAStoppingNodeFinishesAPipelineThatItHasBegun(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	conn := node.Dial(t)
	send := func(text string) {
		if _, err := io.WriteString(conn, text); err != nil {
			t.Fatal(err)
		}
	}
	send("INCR n\r\nINCR ")
	conn.Receive()
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		node.Stop()
	}()
	harness.Eventually(t, "the node to take no more clients", func() error {
		send(" ") // the request is still on its way
		if _, err := node.Try("PING"); err == nil {
			return errors.New("it answers")
		}
		return nil
	})
	send("n\r\nINCR n\r\n")
	rest, err := io.ReadAll(conn)
	if string(rest) != ":2\r\n:3\r\n" || err != nil {
		t.Errorf("the rest of the pipeline got %q, %v", rest, err)
	}
	<-stopped
}

// A client has one timeout for a pipeline, however many outages that meets.
func TestLongAPipelineHasOneRequestTimeout(t *testing.T) {
	harness.Long(t)
	t.Parallel()
	const timeout, firstOutage = 8 * time.Second, 6 * time.Second
	cluster := harness.Start(t, 2, "--request-timeout", timeout.String())
	node, other := cluster.Nodes[0], cluster.Nodes[1]
	conn, operator := node.Dial(t), node.Dial(t)
	id := conn.Do("CLIENT", "ID").Text
	operator.Do("GET", "k")

	other.Pause()
	if _, err := io.WriteString(conn, "BLPOP gate 0\r\nINCR n\r\n"); err != nil {
		t.Fatal(err)
	}
	time.Sleep(firstOutage)
	other.Resume()
	harness.Eventually(t, "the first command to get through", func() error {
		if node.InfoInt("blocked_clients") == 0 {
			return errors.New("it is not blocked")
		}
		return nil
	})
	other.Pause()
	operator.Do("CLIENT", "UNBLOCK", id)
	began := time.Now()
	conn.Receive()
	if reply := conn.Receive(); reply.Type != '-' || time.Since(began) > timeout-time.Second {
		t.Errorf("after an outage of %v, the next command waited %v more, and got %s", firstOutage, time.Since(began), reply)
	}
}

func TestAValueThatIsTooLargeMakesGoRedisResendNothing(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, 1).Nodes[0]
	node.Do("CONFIG", "SET", "proto-max-bulk-len", "1mb")
	ctx, client := t.Context(), redis.NewClient(&redis.Options{Addr: node.Addr})
	defer client.Close()
	for want, pipe := range map[string]redis.Pipeliner{"2": client.Pipeline(), "0": client.TxPipeline()} {
		node.Do("SET", "n", "0")
		pipe.Incr(ctx, "n")
		large := pipe.Set(ctx, "large", strings.Repeat("x", 2<<20), 0)
		pipe.Incr(ctx, "n")
		_, _ = pipe.Exec(ctx) // each reply has its own error
		if n := node.Do("GET", "n").Text; n != want || large.Err() == nil {
			t.Errorf("the counter is %s, want %s, and the large value got %v", n, want, large.Err())
		}
	}
}
