package socket

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/fsm/pubsub"
	"github.com/latchkey-kv/latchkey/fsm/state"
	"github.com/latchkey-kv/latchkey/internal/limits"
	"github.com/latchkey-kv/latchkey/resp"
	"github.com/latchkey-kv/latchkey/server/push"
	"github.com/latchkey-kv/latchkey/server/settings"
	"github.com/latchkey-kv/latchkey/server/stats"
)

type idleSession struct{}

func (idleSession) ShowProfile()      {}
func (idleSession) KeepsRights() bool { return true }
func (idleSession) QueuedBytes() int  { return 0 }

// connect returns a Conn that is subscribed to "c" in the hub, and the client's end.
func connect(t *testing.T, hub *push.Hub) (*Conn, net.Conn) {
	live := settings.New(1024*limits.MiB, state.New(0, 0, level.Latest, state.NoObserver{}))
	ours, theirs := net.Pipe()
	t.Cleanup(func() { theirs.Close() })
	c := New(&Shared{Settings: live, Stats: stats.New(fsm.NewTable())}, ours, idleSession{})
	hub.Subscribe(c.Mailbox, pubsub.Channel, "c")
	return c, theirs
}

func message(text string) string {
	return fmt.Sprintf("*3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$%d\r\n%s\r\n", len(text), text)
}

func TestMessagesGoBeforeTheStepsThatFollowedThem(t *testing.T) {
	large := strings.Repeat("x", ChunkBytes)
	for name, test := range map[string]struct {
		mode        ReplyMode
		reply, text string
		want        string
	}{
		"small":         {ReplyOn, "b", "2", "earlier" + message("1") + "a" + message("2") + "bc" + message("3")},
		"large reply":   {ReplyOn, large, "2", "earlier" + message("1") + "a" + message("2") + large + "c" + message("3")},
		"large message": {ReplyOn, "b", large, "earlier" + message("1") + "a" + message(large) + "bc" + message("3")},
		"silenced":      {ReplyOff, large, large, message("1") + message(large) + message("3")},
	} {
		synctest.Test(t, func(t *testing.T) {
			var hub push.Hub
			var steps []fsm.Step
			c, client := connect(t, &hub)
			run := func(reply string) {
				steps = append(steps, fsm.Step{ReplyStart: c.Reply.Len(), Posted: c.Mailbox.Posted()})
				c.Reply.Raw(reply)
			}
			c.ReplyMode = test.mode
			c.Reply.Raw("earlier")
			hub.Publish("c", "1")
			run("a")
			hub.Publish("c", test.text)
			run(test.reply)
			run("c")
			hub.Publish("c", "3")

			c.DeliverAmong(steps)
			c.Flush()
			go c.Close(func() {})
			if got, _ := io.ReadAll(client); string(got) != test.want {
				t.Errorf("%s: got %d bytes, %.200q", name, len(got), got)
			}
			synctest.Wait()
			if held := c.node.Settings.Pool.Used(); held != 0 {
				t.Errorf("%s: %d bytes are still counted", name, held)
			}
		})
	}
}

func TestAnInterruptionEndsOneWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, wait := range []func(*Conn, time.Time) bool{(*Conn).Receive, (*Conn).Pause} {
			c, _ := connect(t, new(push.Hub))
			began := time.Now()
			deadline := began.Add(time.Hour)
			time.AfterFunc(time.Second, c.Interrupt)
			if wait(c, deadline) || time.Since(began) != time.Second {
				t.Errorf("it woke after %v", time.Since(began))
			}
			for !wait(c, deadline) { // it may wake early again, but must not do so for ever
			}
			if !time.Now().Equal(deadline) {
				t.Errorf("it timed out after %v", time.Since(began))
			}
		}
	})
}

func TestADismissedClientIsServedUntilItPauses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, client := connect(t, new(push.Hub))
		go func() {
			for _, pause := range []time.Duration{0, 0, pipelinePause / 2, 2 * pipelinePause} {
				time.Sleep(pause)
				_, _ = io.WriteString(client, "PING\r\n")
			}
		}()
		served := 0
		c.Dismiss()
		c.FinishPipeline(func() {
			args, _ := c.Parser.Next(nil, resp.Bounds{ArgBytes: 100, RequestBytes: 100})
			served += len(args)
		})
		if served != 3 {
			t.Errorf("%d requests were served, want the 3 before the pause", served)
		}
		time.Sleep(time.Second)
	})
}
