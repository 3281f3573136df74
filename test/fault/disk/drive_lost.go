package disk

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"slices"
)

// When Linux fails to write a page, it reports that once and marks the page clean.
// Reads go on finding it in the cache, later syncs succeed, and the disk never gets it
// unless it is written again. The platter lists such lost sectors, for the next process too.

func lostListOf(file id) id { return file + ".lost" }

// lostSectors returns the offsets of a file's lost sectors, in order.
func (d *Drive) lostSectors(file id) []int64 {
	offsets, known := d.lost[file]
	if !known {
		content, err := d.platter.read(lostListOf(file))
		must(err)
		if len(content) > 0 {
			must(json.Unmarshal(content, &offsets))
		}
		d.lost[file] = offsets
	}
	return offsets
}

func (d *Drive) setLostSectors(file id, offsets []int64) {
	d.lost[file] = offsets
	content, _ := json.Marshal(offsets) // plain data
	must(d.platter.replace(lostListOf(file), content))
}

// loseUnsynced is what a failed sync does to a file.
func (d *Drive) loseUnsynced(f *driveFile) {
	atRisk := int64(math.MaxInt64)
	if f.files == Stable {
		atRisk = boltMetaBytes() // bolt has synced its other pages by now
	}
	cached, err := io.ReadAll(io.NewSectionReader(f, 0, atRisk))
	must(err)
	synced, err := d.platter.read(f.id)
	must(err)
	synced = append(synced, make([]byte, max(len(cached)-len(synced), 0))...)
	var offsets []int64
	for at := 0; at < len(cached); at += sectorBytes {
		if end := min(at+sectorBytes, len(cached)); !bytes.Equal(cached[at:end], synced[at:end]) {
			offsets = append(offsets, int64(at))
		}
	}
	d.setLostSectors(f.id, offsets)
}

// markWritten gives lost sectors another chance.
func (d *Drive) markWritten(file id, written span) {
	lost := d.lostSectors(file)
	rest := slices.DeleteFunc(slices.Clone(lost), func(at int64) bool {
		return written.offset < at+sectorBytes && at < written.offset+written.length
	})
	if len(rest) < len(lost) {
		d.setLostSectors(file, rest)
	}
}

// copySpan copies a span of a file from the cache to its record, but for the lost sectors.
func (d *Drive) copySpan(cached *driveFile, record *os.File, s span) error {
	copyUpTo := func(end int64) error {
		from := io.NewSectionReader(cached, s.offset, end-s.offset)
		_, err := io.CopyBuffer(io.NewOffsetWriter(record, s.offset), from, d.buffer[:])
		return err
	}
	var err error
	end := s.offset + s.length
	for _, at := range d.lostSectors(cached.id) {
		if s.offset <= at && at < end {
			err = errors.Join(err, copyUpTo(at))
			s.offset = min(at+sectorBytes, end)
		}
	}
	return errors.Join(err, copyUpTo(end))
}
