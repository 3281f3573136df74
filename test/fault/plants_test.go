package fault

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/latchkey-kv/latchkey/test/support/harness"
)

func TestThePlantsStillFitTheSource(t *testing.T) {
	for _, plant := range Plants {
		for _, patch := range plant.Patches {
			source, err := os.ReadFile(filepath.Join(harness.Root(t), patch.File))
			if err != nil || strings.Count(string(source), patch.Old) != 1 {
				t.Errorf("%s needs %q once in %s (error: %v)", plant.Name, patch.Old, patch.File, err)
			}
		}
	}
}
