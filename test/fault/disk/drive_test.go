//go:build linux

package disk

import (
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/latchkey-kv/latchkey/cluster/storage"
)

// bench is a directory on a Drive.
type bench struct {
	*testing.T
	dir   string
	drive *Drive
}

func newBench(t *testing.T) bench {
	b := bench{T: t, dir: filepath.Join(t.TempDir(), "data")}
	var err error
	b.drive, err = NewDrive(storage.SystemDisk{}, b.dir, new(Conditions))
	b.must(errors.Join(err, os.Mkdir(b.dir, 0o700)))
	return b
}

func (b bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) write(name, text string, offset int64) error {
	file, err := b.drive.OpenFile(filepath.Join(b.dir, name), os.O_CREATE|os.O_RDWR)
	b.must(err)
	defer file.Close()
	_, err = file.WriteAt([]byte(text), offset)
	return err
}

func (b bench) sync(name string) error {
	if name == "." {
		return b.drive.SyncDir(b.dir)
	}
	file, err := b.drive.OpenFile(filepath.Join(b.dir, name), os.O_RDWR)
	b.must(err)
	defer file.Close()
	return file.Sync()
}

func (b bench) read(name string) string {
	content, err := os.ReadFile(filepath.Join(b.dir, name))
	if err != nil {
		return "missing"
	}
	return string(content)
}

func TestPowerLossKeepsWhatWasSyncedAndRisksTheRest(t *testing.T) {
	a, b, c := strings.Repeat("a", sectorBytes), strings.Repeat("b", sectorBytes), strings.Repeat("c", sectorBytes)
	seen := map[string]bool{}
	for seed := range uint64(24) {
		d := newBench(t)
		d.must(errors.Join(d.write("log", a+a+a, 0), d.sync("log"), d.sync(".")))
		d.must(errors.Join(d.write("log", b, 0), d.sync("log"), d.write("log", c+c, sectorBytes)))
		d.must(errors.Join(d.write("unlisted", "x", 0), d.sync("unlisted")))
		d.must(LosePower(d.dir, rand.New(rand.NewPCG(seed, 0))))
		log, unlisted := d.read("log"), d.read("unlisted")
		fate, legal := map[string]string{b + a + a: "dropped", b + a + c: "torn", b + c + a: "torn", b + c + c: "kept"}[log]
		if !legal || (unlisted != "x" && unlisted != "missing") {
			t.Fatalf("seed %d left %q and %q", seed, log, unlisted)
		}
		seen[fate], seen[unlisted] = true, true
	}
	if len(seen) != 5 {
		t.Errorf("the only outcomes were %v", seen)
	}
}

func TestFaultsGiveTheirErrors(t *testing.T) {
	for fault, want := range map[Fault][2]error{
		Healthy:      {nil, nil},
		Failing:      {syscall.EIO, syscall.EIO},
		FailingSyncs: {nil, syscall.EIO},
		Full:         {syscall.ENOSPC, nil},
	} {
		d := newBench(t)
		d.drive.conditions.Fault.Store(int32(fault))
		if got := [2]error{d.write("log", "text", 0), d.sync("log")}; !errors.Is(got[0], want[0]) || !errors.Is(got[1], want[1]) {
			t.Errorf("a disk that is %v gave %v, not %v", fault, got, want)
		}
	}
}

func TestAFailedSyncLosesSectorsUntilTheyAreWrittenAgain(t *testing.T) {
	a, b := strings.Repeat("a", sectorBytes), strings.Repeat("b", sectorBytes)
	d := newBench(t)
	d.must(errors.Join(d.write("log", a+a+a, 0), d.sync("log"), d.write("log", b+b, 0)))
	d.drive.conditions.Fault.Store(int32(FailingSyncs))
	if d.sync("log") == nil {
		t.Fatal("the sync did not fail")
	}
	var err error
	d.drive, err = NewDrive(storage.SystemDisk{}, d.dir, new(Conditions)) // the next process's
	d.must(errors.Join(err, d.write("log", b+b, sectorBytes), d.sync("log")))
	file, err := identify(filepath.Join(d.dir, "log"))
	d.must(err)
	if synced, _ := d.drive.platter.read(file); string(synced) != a+b+b || d.read("log") != b+b+b {
		t.Errorf("the disk has %q, and the cache %q", synced, d.read("log"))
	}
}
