package peer

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/latchkey-kv/latchkey/internal/wire"
)

var (
	messages = []Message{
		ping{}, pong{}, Proposal("entry"), Probe{1, 2, 3}, Ack{1, 2, 3, true, 0}, Ack{1, 2, 3, true, 4},
		ReadRequest{1, 2}, ReadIndex{1, 2, 3, 4}, CommitNotice{1, 2}, Suspicion{1, 2, 3, true},
	}
	header   = raft.RPCHeader{ProtocolVersion: 3, ID: []byte("n1"), Addr: []byte("n1")}
	requests = []any{
		&raft.AppendEntriesRequest{RPCHeader: header, Term: 4, PrevLogEntry: 7, PrevLogTerm: 3, LeaderCommitIndex: 6, Entries: []*raft.Log{
			{Index: 8, Term: 3, Data: []byte("a")}, {Index: 9, Term: 4, Type: raft.LogBarrier, Data: []byte("b")},
		}},
		&raft.RequestVoteRequest{RPCHeader: header, Term: 4, LastLogIndex: 9, LastLogTerm: 3, LeadershipTransfer: true},
		&raft.RequestPreVoteRequest{RPCHeader: header, Term: 4, LastLogIndex: 9, LastLogTerm: 3},
		&raft.InstallSnapshotRequest{RPCHeader: header, Term: 4, LastLogIndex: 1<<63 + 1, Size: 12},
		&raft.TimeoutNowRequest{RPCHeader: header},
		&ProposeRequest{Proposal("entry")},
		&TransferRequest{"n2"},
		&IncarnationRequest{},
	}
)

func payloadOf(t testing.TB, frame []byte) []byte {
	payload, err := wire.ReadFrame(bytes.NewReader(frame), maxFrameBytes)
	if err != nil {
		t.Fatal(err)
	}
	return payload
}

func encoded(m Message) []byte {
	var e wire.Encoder
	m.encode(&e)
	return e.Encoded()
}

func TestEverythingArrivesAsItWasSent(t *testing.T) {
	for _, sent := range messages {
		if got, err := decodeMessage(encoded(sent)); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("%#v arrives as %#v, %v", sent, got, err)
		}
	}
	for _, sent := range requests {
		if got, err := decodeRequest(payloadOf(t, encodeRequest(sent))); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("%#v arrives as %#v, %v", sent, got, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, m := range messages {
		f.Add(encoded(m))
	}
	for _, r := range requests {
		f.Add(payloadOf(f, encodeRequest(r)))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if m, err := decodeMessage(payload); err == nil {
			if again, err := decodeMessage(encoded(m)); err != nil || !reflect.DeepEqual(again, m) {
				t.Errorf("%#v comes back as %#v, %v", m, again, err)
			}
		}
		if request, err := decodeRequest(payload); err == nil {
			if _, err := decodeRequest(payloadOf(t, encodeRequest(request))); err != nil {
				t.Errorf("%#v does not come back: %v", request, err)
			}
		}
	})
}
