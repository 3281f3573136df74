package peer

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

// A request is its kind and its content, and a result is an error's text or ""
// and its content. The content of the calls that carry entries is binary, and
// of the rare ones JSON.
const (
	callAppend = iota
	callPropose
	callVote
	callPreVote
	callInstall
	callTimeoutNow
	callTransfer
	callChange
	callFollowers
	callIncarnation
	callShard
	callCount
)

func encodeRequest(request any) []byte {
	var kind uint64
	switch r := request.(type) {
	case *raft.AppendEntriesRequest:
		return encodeAppend(r)
	case *ProposeRequest:
		e := wire.NewFrame(16 + len(r.Proposal))
		e.Uint(callPropose)
		e.Bytes(r.Proposal)
		return e.Frame()
	case *ShardRequest:
		return r.encode()
	case *raft.RequestVoteRequest:
		kind = callVote
	case *raft.RequestPreVoteRequest:
		kind = callPreVote
	case *raft.InstallSnapshotRequest:
		kind = callInstall
	case *raft.TimeoutNowRequest:
		kind = callTimeoutNow
	case *TransferRequest:
		kind = callTransfer
	case *ChangeRequest:
		kind = callChange
	case *FollowersRequest:
		kind = callFollowers
	case *IncarnationRequest:
		kind = callIncarnation
	default:
		panic(fmt.Sprintf("peer: %T is not a request", request))
	}
	e := wire.NewFrame(256)
	e.Uint(kind)
	encodeJSON(e, request)
	return e.Frame()
}

func decodeRequest(payload []byte) (request any, _ error) {
	d := wire.NewDecoder(payload)
	switch d.Below(callCount) {
	case callAppend:
		request = decodeAppend(d)
	case callPropose:
		request = &ProposeRequest{Proposal: d.Bytes()}
	case callShard:
		request = decodeShardRequest(d)
	case callVote:
		request = decodeJSON(d, &raft.RequestVoteRequest{})
	case callPreVote:
		request = decodeJSON(d, &raft.RequestPreVoteRequest{})
	case callInstall:
		request = decodeJSON(d, &raft.InstallSnapshotRequest{})
	case callTimeoutNow:
		request = decodeJSON(d, &raft.TimeoutNowRequest{})
	case callChange:
		request = decodeJSON(d, &ChangeRequest{})
	case callFollowers:
		request = decodeJSON(d, &FollowersRequest{})
	case callIncarnation:
		request = decodeJSON(d, &IncarnationRequest{})
	case callTransfer:
		request = decodeJSON(d, &TransferRequest{})
	}
	return request, d.Close()
}

func encodeResult(result any, failure error) []byte {
	e := wire.NewFrame(32)
	if failure != nil {
		e.Text(failure.Error())
		return e.Frame()
	}
	e.Text("")
	if r, ok := result.(*raft.AppendEntriesResponse); ok {
		e.Uint(r.Term)
		e.Uint(r.LastLog)
		e.Bool(r.Success)
		e.Bool(r.NoRetryBackoff)
	} else {
		encodeJSON(e, result)
	}
	return e.Frame()
}

func decodeResult(payload []byte, result any) error {
	d := wire.NewDecoder(payload)
	if failure := d.Text(); failure != "" {
		return errors.New(failure)
	}
	if r, ok := result.(*raft.AppendEntriesResponse); ok {
		*r = raft.AppendEntriesResponse{Term: d.Uint(), LastLog: d.Uint(), Success: d.Bool(), NoRetryBackoff: d.Bool()}
	} else {
		decodeJSON(d, result)
	}
	return d.Close()
}

func encodeAppend(r *raft.AppendEntriesRequest) []byte {
	size := 64 + len(r.ID) + len(r.Addr)
	for _, entry := range r.Entries {
		size += 16 + len(entry.Data)
	}
	e := wire.NewFrame(size)
	e.Uint(callAppend)
	e.Int(int64(r.ProtocolVersion))
	e.Bytes(r.ID)
	e.Bytes(r.Addr)
	e.Uint(r.Term)
	e.Uint(r.PrevLogEntry)
	e.Uint(r.PrevLogTerm)
	e.Uint(r.LeaderCommitIndex)
	e.Count(len(r.Entries))
	for _, entry := range r.Entries {
		e.Uint(entry.Term)
		e.Uint(uint64(entry.Type))
		e.Bytes(entry.Data)
	}
	return e.Frame()
}

func decodeAppend(d *wire.Decoder) *raft.AppendEntriesRequest {
	r := &raft.AppendEntriesRequest{
		RPCHeader:         raft.RPCHeader{ProtocolVersion: raft.ProtocolVersion(d.Int()), ID: d.Bytes(), Addr: d.Bytes()},
		Term:              d.Uint(),
		PrevLogEntry:      d.Uint(),
		PrevLogTerm:       d.Uint(),
		LeaderCommitIndex: d.Uint(),
	}
	for i := range d.Items() {
		index := r.PrevLogEntry + 1 + uint64(i)
		r.Entries = append(r.Entries, &raft.Log{Index: index, Term: d.Uint(), Type: raft.LogType(d.Uint()), Data: d.Bytes()})
	}
	return r
}

func encodeJSON(e *wire.Encoder, value any) {
	content, _ := json.Marshal(value) // plain data
	e.Bytes(content)
}

func decodeJSON(d *wire.Decoder, value any) any {
	if err := json.Unmarshal(d.Bytes(), value); err != nil {
		d.Failf("%w", err)
	}
	return value
}
