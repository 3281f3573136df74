package fsm_test

import (
	"bytes"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/latchkey-kv/latchkey/fsm"
	"github.com/latchkey-kv/latchkey/fsm/command"
	"github.com/latchkey-kv/latchkey/fsm/fsmtest/generate"
)

// turn is one log entry, and what befalls the disturbed replica around it.
type turn struct {
	Seed uint64
	// Answers makes it the node of the entry's clients, with their riding reads.
	Answers bool
	// Reads has it serve reads between entries.
	Reads bool
	// Freezes takes a snapshot, which is encoded only at a later turn.
	Freezes bool
	// Restarts loads the oldest snapshot, and replays the log from there.
	Restarts bool
}

var turns = rapid.Custom(func(t *rapid.T) turn {
	sometimes := rapid.SampledFrom([]bool{false, false, false, false, true})
	return turn{
		Seed:     rapid.Uint64().Draw(t, "seed"),
		Answers:  rapid.Bool().Draw(t, "answers"),
		Reads:    sometimes.Draw(t, "reads"),
		Freezes:  sometimes.Draw(t, "freezes"),
		Restarts: sometimes.Draw(t, "restarts"),
	}
})

// frozen is a snapshot that has not been encoded yet, and the digest that it must have.
type frozen struct {
	*fsm.Snapshot
	digest string
}

// trio is three replicas of one log.
type trio struct {
	t *rapid.T
	// plain answers everything, and takes no snapshot until the end. silent never
	// builds a reply or runs a read. disturbed does what the turns say.
	plain, silent, disturbed *replica

	log       [][]byte
	pending   []frozen
	succeeded map[*command.Spec]bool
}

func TestReplicasAgreeWhateverBefallsThem(t *testing.T) { checkAgreement(t, 1, 30) }

func TestLongReplicasAgreeWhateverBefallsThem(t *testing.T) {
	if os.Getenv("LATCHKEY_LONG_TESTS") != "1" {
		t.Skip("set LATCHKEY_LONG_TESTS=1")
	}
	succeeded := checkAgreement(t, 1<<32, 100)
	for _, row := range generate.Rows(table) {
		if row.Has(command.Write) && !succeeded[row] && !t.Failed() {
			t.Errorf("%s never got past its checks", row.Title())
		}
	}
}

// setDefault sets one of rapid's flags for a test, unless the user has set it.
func setDefault(t *testing.T, name string, value int) {
	if f := flag.Lookup(name); f.Value.String() == f.DefValue {
		if err := f.Value.Set(strconv.Itoa(value)); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
	}
}

// checkAgreement returns the rows that gave a reply other than an error.
func checkAgreement(t *testing.T, seed, checks int) map[*command.Spec]bool {
	setDefault(t, "rapid.seed", seed)
	setDefault(t, "rapid.checks", checks)
	succeeded := map[*command.Spec]bool{}
	rapid.Check(t, func(t *rapid.T) {
		r := &trio{t: t, plain: newReplica(t), silent: newReplica(t), disturbed: newReplica(t), succeeded: succeeded}
		r.silent.subscribers = 7
		seed := rapid.Uint64().Draw(t, "seed")
		w := newWorkload(rand.New(rand.NewPCG(seed, 0)))
		for _, p := range w.opening() {
			r.apply(p, true)
		}
		for i, turn := range rapid.SliceOfN(turns, 40, 120).Draw(t, "turns") {
			w.random = rand.New(rand.NewPCG(seed+turn.Seed, uint64(i)))
			r.apply(w.next(r.plain.Members()), turn.Answers)
			if w.random.IntN(60) == 0 { // now and then so little that each share of it runs out
				r.apply(w.propose(fsm.MemoryLimits{{Node: "n1", Bytes: 1 << (14 + w.random.IntN(20))}}), false)
			}
			if turn.Reads {
				r.read(w)
			}
			if turn.Freezes {
				r.pending = append(r.pending, frozen{r.disturbed.Snapshot(), r.silent.digest()})
			}
			if turn.Restarts && len(r.pending) > 0 {
				r.restart()
			}
		}
		for _, snapshot := range r.pending {
			r.encode(snapshot)
		}
		if plain, silent, disturbed := r.plain.digest(), r.silent.digest(), r.disturbed.digest(); plain != silent || plain != disturbed {
			t.Fatalf("the replicas differ: plain %s, silent %s, disturbed %s", plain, silent, disturbed)
		}
	})
	return succeeded
}

func (r *trio) apply(p proposal, answers bool) {
	r.log = append(r.log, fsm.Propose(p.body).Stamped(p.stamp))
	index, entry := fsm.Index(len(r.log)), r.log[len(r.log)-1]
	r.t.Logf("entry %d at %d ms: %s", index, p.stamp.Time, p)

	want := r.plain.answer(p, func(own *fsm.Request) { r.plain.apply(index, entry, own) })
	for i, reply := range want {
		if reply != "" && reply[0] != '-' {
			r.succeeded[p.steps[i].Spec] = true
		}
	}
	r.silent.apply(index, entry)
	if answers {
		r.same("replies", r.disturbed.answer(p, func(own *fsm.Request) { r.disturbed.apply(index, entry, own) }), want)
	} else {
		r.disturbed.apply(index, entry)
	}
	r.same("events", r.silent.events, r.plain.events)
	r.same("events", r.disturbed.events, r.plain.events)
}

func (r *trio) read(w *workload) {
	p, before := w.reads(), r.disturbed.digest()
	r.t.Logf("reads at %d ms: %s", p.stamp.Time, p)
	serve := func(on *replica) []string {
		on.events = nil
		return on.answer(p, func(own *fsm.Request) { on.Reader().Read(own, p.stamp.Time, p.stamp.Seed, math.MaxInt32) })
	}
	r.same("replies", serve(r.disturbed), serve(r.plain))
	if r.disturbed.digest() != before || len(r.disturbed.events) > 0 {
		r.t.Fatalf("the reads changed the state, or caused events: %q", r.disturbed.events)
	}
}

func (r *trio) restart() {
	snapshot := r.pending[0]
	r.pending = r.pending[1:]
	r.t.Logf("restart from the snapshot of entry %d", snapshot.Progress.Index)
	machine, err := fsm.Restore(r.encode(snapshot), r.disturbed)
	if err != nil {
		r.t.Fatalf("restoring: %v", err)
	}
	r.disturbed.Machine = machine
	for index := snapshot.Progress.Index + 1; int(index) <= len(r.log); index++ {
		r.disturbed.apply(index, r.log[index-1])
	}
	if got, want := machine.State().NextDeadline(), r.plain.State().NextDeadline(); got != want {
		r.t.Fatalf("the next deadline is %d after a restart, and %d without", got, want)
	}
}

func (r *trio) encode(snapshot frozen) *bytes.Buffer {
	var encoded bytes.Buffer
	if err := snapshot.Encode(&encoded); err != nil || snapshot.Digest() != snapshot.digest {
		r.t.Fatalf("the snapshot of entry %d is not that of another replica, or later writes changed it (error: %v)", snapshot.Progress.Index, err)
	}
	return &encoded
}

func (r *trio) same(what string, got, want []string) {
	if !slices.Equal(got, want) {
		r.t.Fatalf("the %s differ between replicas:\n%q\n%q", what, got, want)
	}
}
