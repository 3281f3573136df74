package fsm_test

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
	"github.com/latchkey-kv/latchkey/internal/wire"
)

// history runs a workload for some entries. It returns the replica, and the log.
func history(t fsmtest.T, seed uint64, entries int) (r *replica, w *workload, log [][]byte) {
	r, w = newReplica(t), newWorkload(rand.New(rand.NewPCG(seed, 0)))
	add := func(p proposal) {
		log = append(log, fsm.Propose(p.body).Stamped(p.stamp))
		r.apply(fsm.Index(len(log)), log[len(log)-1])
	}
	for _, p := range w.opening() {
		add(p)
	}
	for range entries {
		add(w.next(r.Members()))
	}
	return r, w, log
}

// checkRestorable fails unless a replica's snapshot restores to the same state.
func checkRestorable(t *testing.T, r *replica) {
	var encoded bytes.Buffer
	if err := r.Snapshot().Encode(&encoded); err != nil {
		t.Fatal(err)
	}
	restored, err := fsm.Restore(&encoded, r)
	if err != nil {
		t.Fatalf("its own snapshot is refused: %v", err)
	}
	if restored.Snapshot().Digest() != r.digest() {
		t.Fatal("its own snapshot restores to another state")
	}
}

func FuzzDecodeEntry(f *testing.F) {
	_, _, log := history(f, 1, 30)
	for _, entry := range log {
		f.Add(entry)
	}
	f.Add(fsm.Propose(fsm.Tick{}).Stamped(fsm.Stamp{}))
	f.Add(fsm.Propose(fsm.Silence{Incarnation: 2}).Stamped(fsm.Stamp{}))
	f.Fuzz(func(t *testing.T, data []byte) {
		entry, err := fsm.DecodeEntry(data)
		if err != nil {
			return
		}
		again, err := fsm.DecodeEntry(fsm.Propose(entry.Body).Stamped(entry.Stamp))
		if err != nil || !reflect.DeepEqual(again, entry) {
			t.Fatalf("%+v is encoded as %+v (error: %v)", entry, again, err)
		}
	})
}

// FuzzRestore changes what is inside the frames and gives them true checksums,
// since the decoders would otherwise never see a change.
func FuzzRestore(f *testing.F) {
	for seed := range uint64(12) {
		r, _, _ := history(f, seed, 30)
		var encoded bytes.Buffer
		if err := r.Snapshot().Encode(&encoded); err != nil {
			f.Fatal(err)
		}
		var content []byte
		for encoded.Len() > 0 {
			payload, err := wire.ReadFrame(&encoded, encoded.Len())
			if err != nil {
				f.Fatal(err)
			}
			content = append(content, payload...)
		}
		if _, err := fsm.Restore(framed(content), r); err != nil {
			f.Fatalf("a snapshot in a new frame is refused: %v", err)
		}
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		r := &replica{t: t}
		var err error
		if r.Machine, err = fsm.Restore(framed(content), r); err == nil {
			checkRestorable(t, r)
		}
	})
}

// framed returns a stream of one frame, and the empty frame that ends it.
func framed(content []byte) *bytes.Reader {
	var stream []byte
	for _, payload := range [][]byte{content, nil} {
		stream = binary.LittleEndian.AppendUint32(stream, uint32(len(payload)))
		stream = binary.LittleEndian.AppendUint32(stream, wire.Checksum(0, payload))
		stream = append(stream, payload...)
	}
	return bytes.NewReader(stream)
}

// FuzzDispatch takes commands on lines, with tabs between their arguments. The
// seeds hold every row.
func FuzzDispatch(f *testing.F) {
	random := rand.New(rand.NewPCG(1, 0))
	generator := generate.Generator{Rows: generate.Rows(table), Founded: fsmtest.Epoch}
	for _, row := range generator.Rows {
		args, _ := generator.WellFormed(random, row)
		f.Add(strings.Join(args, "\t"))
	}
	f.Add("!watch\tlist:0\n!exec\t1\t2\tLPOP\tlist:0\t1\tPING")
	f.Fuzz(func(t *testing.T, text string) {
		answering, w, log := history(t, 1, 0)
		silent, _, _ := history(t, 1, 0)
		index := fsm.Index(len(log))
		for line := range strings.SplitSeq(text, "\n") {
			w.now++
			index++
			p := w.batch(answering.Members()[0].Incarnation, []fsm.Command{{Args: strings.Split(line, "\t"), Ticket: 1}})
			entry := fsm.Propose(p.body).Stamped(p.stamp)
			answering.answer(p, func(own *fsm.Request) { answering.apply(index, entry, own) })
			silent.apply(index, entry)
		}
		if answering.digest() != silent.digest() {
			t.Fatal("the replicas differ")
		}
		checkRestorable(t, silent)
	})
}
