package peer

import (
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// ShardRequest is the only call that a node takes from another shard. Its result is a ShardReply.
type ShardRequest struct {
	// Deployment and To say which shard it is meant for, since an address can pass to another.
	Deployment, To string
	// Args is one of the commands of fsm/command/shards.
	Args []string
}

// ShardReply has the command's reply, in RESP.
type ShardReply struct{ Reply []byte }

// CallShard sends a request to the node of another shard at a peer address. That node proves that
// it knows the password, or has a certificate, as a member does.
func (m *Mesh) CallShard(address string, request *ShardRequest) (reply ShardReply, err error) {
	c := m.takeIdle(address)
	if c == nil {
		if c, _, err = m.greet(address, "", forShard); err != nil {
			return reply, err
		}
	}
	call := &Pending{mesh: m, conn: c, nonce: address}
	if err := call.send(encodeRequest(request), nil); err != nil {
		return reply, call.fail(err)
	}
	err = call.Wait(&reply)
	return reply, err
}

func (r *ShardRequest) encode() []byte {
	e := wire.NewFrame(256)
	e.Uint(callShard)
	e.Text(r.Deployment)
	e.Text(r.To)
	e.Count(len(r.Args))
	for _, arg := range r.Args {
		e.Text(arg)
	}
	return e.Frame()
}

func decodeShardRequest(d *wire.Decoder) *ShardRequest {
	r := &ShardRequest{Deployment: d.Text(), To: d.Text()}
	for range d.Items() {
		r.Args = append(r.Args, d.Text())
	}
	return r
}
