package datastructs

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestBuffersAgreeWithStrings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		models := []string{"", "a", "some text"}
		buffers := []*Buffer{NewBuffer(models[0]), NewBuffer(models[1]), NewBuffer(models[2])}
		which := rapid.IntRange(0, len(models)-1)
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				i, text := which.Draw(t, "which"), rapid.StringN(0, 5, -1).Draw(t, "text")
				offset := rapid.IntRange(0, len(models[i])+9).Draw(t, "offset")
				end := offset + len(text)
				if copy(buffers[i].Writable(offset, end), text); !buffers[i].TakeChanged() {
					t.Fatal("the change was not marked")
				}
				padded := models[i] + strings.Repeat("\x00", max(end-len(models[i]), 0))
				models[i] = padded[:offset] + text + padded[end:]
			},
			"clone": func(t *rapid.T) {
				from, to := which.Draw(t, "from"), which.Draw(t, "to")
				buffers[to], models[to] = buffers[from].Clone(), models[from]
			},
			"restore": func(t *rapid.T) {
				i := which.Draw(t, "which")
				buffers[i] = restored(t, buffers[i], DecodeBuffer)
			},
			"": func(t *rapid.T) {
				for i, b := range buffers {
					if b.View() != models[i] || b.Len() != len(models[i]) || b.TakeChanged() {
						t.Fatalf("buffer %d is %q, want %q", i, b.View(), models[i])
					}
				}
			},
		})
	})
}
