package shards

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"

	"github.com/latchkey-kv/latchkey/cluster/peer"
	"github.com/latchkey-kv/latchkey/fsm/shard"
	"github.com/latchkey-kv/latchkey/resp"
)

// caller sends requests to other shards. It stays with a member while that answers, and else goes on to the next.
type caller struct {
	*Agent
	turn int
}

// call tries once.
func (c *caller) call(to shard.ID, args ...string) (resp.Value, error) {
	known := &c.state.Load().Map
	members := known.Shard(to).Members
	if len(members) == 0 {
		return resp.Value{}, fmt.Errorf("no member of shard %s is known", to)
	}
	address := members[c.turn%len(members)].PeerAddress
	result, err := c.config.Call(address, &peer.ShardRequest{Deployment: known.Deployment, To: string(to), Args: args})
	if err != nil {
		c.turn++
		return resp.Value{}, fmt.Errorf("%s: %w", address, err)
	}
	return parse(result.Reply, nil)
}

// parse turns an error reply into an error.
func parse(reply []byte, err error) (resp.Value, error) {
	if err != nil {
		return resp.Value{}, err
	}
	value, err := resp.ReadValue(bufio.NewReaderSize(bytes.NewReader(reply), len(reply)))
	if err == nil && value.Type == '-' {
		err = errors.New(value.Text)
	}
	return value, err
}
