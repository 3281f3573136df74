package daemon

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func parseWithEnvFile(t *testing.T, content string, args ...string) (f flags, _ error) {
	for _, variable := range []string{"LATCHKEY_ID", "LATCHKEY_PEERS", "LATCHKEY_INSECURE"} {
		t.Setenv(variable, "") // restores it afterwards
		os.Unsetenv(variable)
	}
	path := filepath.Join(t.TempDir(), "latchkey.env")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := kong.Must(&f, options("test")...).Parse(append(args, "--env-file", path))
	return f, err
}

func TestAnEnvFileIsReadAsPeopleTypeIt(t *testing.T) {
	for _, content := range []string{
		"LATCHKEY_ID=b\nLATCHKEY_PEERS=a=h:1,b=h:2\nLATCHKEY_INSECURE=true\n",
		"\ufeff# saved on Windows\r\nLATCHKEY_ID=b\r\n\r\nLATCHKEY_PEERS=a=h:1,b=h:2\r\nLATCHKEY_INSECURE=TRUE",
		"  export LATCHKEY_ID = 'b'  \nlatchkey_peers=\"a=h:1, b=h:2,\" # all three\nLATCHKEY_INSECURE=yes\nLATCHKEY_JOIN=\n",
	} {
		if f, err := parseWithEnvFile(t, content); err != nil || f.ID != "b" || f.Peers["b"] != "h:2" || !f.Insecure {
			t.Errorf("%q gives %+v, %v", content, f, err)
		}
	}
	if f, err := parseWithEnvFile(t, "LATCHKEY_ID=file", "--id", "flag"); err != nil || f.ID != "flag" {
		t.Errorf("with a flag too: %q, %v", f.ID, err)
	}
	for content, want := range map[string]string{"LATCHKEY_PERS=a=h:1": "LATCHKEY_PERS", "--id b": "--id b", "LATCHKEY_MAX_LEVEL=": "is empty"} {
		if _, err := parseWithEnvFile(t, content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", content, err)
		}
	}
}
