package password

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func read(t *testing.T, content string) (string, error) {
	path := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return ReadFile(path)
}

func TestWhatEditorsAddIsNotPartOfThePassword(t *testing.T) {
	for _, content := range []string{"open sesame", "open sesame\n", "open sesame\r\n", "\uFEFFopen sesame \n\n"} {
		if got, err := read(t, content); got != "open sesame" || err != nil {
			t.Errorf("%q gives %q, %v", content, got, err)
		}
	}
}

func TestAFileThatIsNotOnePasswordNamesTheCause(t *testing.T) {
	for content, want := range map[string]string{
		"\n":                       "empty",
		"one\ntwo\n":               "several lines",
		"\xff\xfea\x00":            "UTF-16",
		strings.Repeat("x", 20000): "longer than",
	} {
		if _, err := read(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q gives %v, want %q", content, err, want)
		}
	}
}
