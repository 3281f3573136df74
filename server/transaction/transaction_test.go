package transaction_test

import (
	"testing"
	"testing/synctest"

	"github.com/latchkey-kv/latchkey/test/support/standin"
)

func TestTheNodesOwnRepliesAreSplicedIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standin.Serve(t).Dial()
		c.Send("MULTI; PING; SET k 0; CLIENT SETNAME me; SELECT 1; SELECT 99; INCR k; CLIENT GETNAME; EXEC; GET k")
		c.Expect("OK", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "QUEUED", "QUEUED")
		c.Expect(`[PONG, OK, OK, OK, (error) ERR DB index is out of range, (integer) 1, "me"]`, `"1"`)
	})
}

func TestMessagesStayOutOfASplicedReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standin.Serve(t).Dial()
		c.Do("HELLO 3; SUBSCRIBE news", "(map) …", "(push) …")
		c.Do("MULTI; PUBLISH news hello; PING; EXEC", "OK", "QUEUED", "QUEUED", "[(integer) 1, PONG]", `(push) ["message", "news", "hello"]`)
	})
}

func TestAnAbortedTransactionRunsNoneOfTheNodesCommands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := standin.Serve(t).Dial()
		c.Do("WATCH k; SET k changed; MULTI; CLIENT SETNAME me; EXEC; CLIENT GETNAME", "OK", "OK", "OK", "QUEUED", "(nil array)", "(nil)")
		c.Do("MULTI; CLIENT SETNAME me; NOSUCH; EXEC; CLIENT GETNAME", "OK", "QUEUED", "(error) ERR unknown …", "(error) EXECABORT …", "(nil)")
		c.Do("MULTI; EXEC extra; EXEC", "OK", "(error) EXECABORT …wrong number…", "(error) ERR EXEC without MULTI")
	})
}
