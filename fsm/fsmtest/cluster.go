// Package fsmtest drives state machines without Raft, sockets or a real clock,
// for the tests of everything that runs inside one.
package fsmtest

import (
	"bufio"
	"bytes"
	"math"
	"slices"
	"strings"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/level"
	"github.com/latchkey-kv/latchkey/internal/logical"
	"github.com/latchkey-kv/latchkey/internal/ticket"
	"github.com/latchkey-kv/latchkey/resp"
)

// Epoch is the Unix time at which a Cluster is founded.
const Epoch logical.Unix = 1_800_000_000_000

// T is the part of testing.T, and of rapid.T, that this package uses.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// Cluster is one log and two replicas. The first answers the commands. The
// second answers nobody, and goes through a snapshot at every Check.
type Cluster struct {
	// DB, Protocol and Ticket are the connection's, for the commands to come.
	DB       int
	Protocol resp.Protocol
	Ticket   ticket.Serial
	// Effects and Hooks are given to the request of each command.
	Effects *fsm.Effects
	Hooks   fsm.Hooks

	t           T
	observer    fsm.Observer
	answering   *fsm.Machine
	silent      *fsm.Machine
	now         logical.Time
	index       fsm.Index
	sequence    uint64
	incarnation ticket.Incarnation
}

// New founds a Cluster at the latest level. The observer watches the replica that answers.
func New(t T, observer fsm.Observer) *Cluster { return NewAt(t, observer, level.Latest) }

// NewAt is New for any level.
func NewAt(t T, observer fsm.Observer, l level.Level) *Cluster {
	c := &Cluster{Protocol: resp.RESP2, t: t, observer: strict{observer, t}, now: 1}
	c.answering, c.silent = fsm.New(c.observer), fsm.New(strict{fsm.NoObserver{}, t})
	c.Append(fsm.Clock{Offset: logical.Offset(Epoch - 1), Verified: true})
	c.Append(fsm.Upgrade{Level: l})
	c.Append(fsm.Hello{Node: "n1", Nonce: 1, Release: fsm.Release{Level: level.Latest}})
	c.incarnation = ticket.Incarnation(c.index)
	return c
}

// Machine returns the replica that answers.
func (c *Cluster) Machine() *fsm.Machine { return c.answering }

// Incarnation returns the one that the commands come from.
func (c *Cluster) Incarnation() ticket.Incarnation { return c.incarnation }

// Sleep moves the leader's clock on. No replica knows until the next entry.
func (c *Cluster) Sleep(millis int64) { c.now = c.now.Add(millis) }

// Do runs a command as a node would, and returns its reply in RESP. The reply
// is empty if the command blocks.
func (c *Cluster) Do(args ...string) (string, *command.Block) {
	c.t.Helper()
	return c.Run(fsm.Command{Args: args, DB: c.DB, Ticket: c.Ticket})
}

// Value is Do for a command that does not block, with its reply decoded.
func (c *Cluster) Value(args ...string) resp.Value {
	c.t.Helper()
	reply, _ := c.Do(args...)
	value, err := resp.ReadValue(bufio.NewReader(strings.NewReader(reply)))
	if err != nil {
		c.t.Fatalf("the reply to %s: %v", args[0], err)
	}
	return value
}

// Show is Do with the reply as a transcript has it. It fails the test unless that is one value.
func (c *Cluster) Show(args ...string) string {
	c.t.Helper()
	reply, blocked := c.Do(args...)
	if blocked != nil && reply == "" {
		return "(blocked)"
	}
	reader := bufio.NewReader(strings.NewReader(reply))
	value, err := resp.ReadValue(reader)
	if _, more := reader.ReadByte(); err != nil || more == nil {
		c.t.Fatalf("%q: the reply is not one value: %q", args, reply)
	}
	return value.String()
}

// Run is Do for a command that is spelled out.
func (c *Cluster) Run(cmd fsm.Command) (string, *command.Block) {
	c.t.Helper()
	reply := resp.NewWriter(c.Protocol)
	spec, err := fsm.TableAt(c.answering.Level()).LookupLogged(cmd.Args)
	if err != "" {
		reply.Error(string(err))
		return string(reply.Bytes()), nil
	}
	request := &fsm.Request{Steps: []fsm.Step{{Command: cmd, Spec: spec}}, Reply: reply, Effects: c.Effects, Hooks: c.Hooks}
	batch := &fsm.Batch{ID: fsm.BatchID{Incarnation: c.incarnation, Sequence: c.sequence + 1}}
	if spec.Has(command.Write) {
		batch.Commands = []fsm.Command{cmd}
	} else if premature := c.answering.Reader().Read(request, c.now, uint64(c.index), math.MaxInt32); !premature {
		return string(reply.Bytes()), request.Steps[0].Blocked
	}
	c.sequence++
	c.Append(batch, request)
	return string(reply.Bytes()), request.Steps[0].Blocked
}

// Append stamps a body and applies it to both replicas.
func (c *Cluster) Append(body fsm.Body, own ...*fsm.Request) {
	c.t.Helper()
	c.index++
	stamp := fsm.Stamp{Term: 1, Time: c.now, Seed: uint64(c.index) * 0x2545f4914f6cdd1d}
	entry, err := fsm.DecodeEntry(fsm.Propose(body).Stamped(stamp))
	if err != nil {
		c.t.Fatalf("decoding an entry: %v", err)
	}
	c.answering.Apply(c.index, 1, entry, slices.Values(own))
	c.silent.Apply(c.index, 1, entry, nil)
}

// Check fails the test unless the replicas agree, before and after the silent
// one is restored from a snapshot.
func (c *Cluster) Check() {
	c.t.Helper()
	want := c.answering.Snapshot().Digest()
	snapshot := c.silent.Snapshot()
	if snapshot.Digest() != want {
		c.t.Fatalf("the replicas differ at index %d", c.index)
	}
	var encoded bytes.Buffer
	err := snapshot.Encode(&encoded)
	if err == nil {
		c.silent, err = fsm.Restore(&encoded, strict{fsm.NoObserver{}, c.t})
	}
	if err != nil {
		c.t.Fatalf("restoring a snapshot: %v", err)
	}
	if c.silent.Snapshot().Digest() != want {
		c.t.Fatalf("a snapshot at index %d restores to another state", c.index)
	}
}

// strict fails the test when a handler panics.
type strict struct {
	fsm.Observer
	t T
}

func (s strict) Panicked(command, trace string) { s.t.Fatalf("%s panicked: %s", command, trace) }
