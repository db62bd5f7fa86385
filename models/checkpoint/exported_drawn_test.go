package checkpoint_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// ADVGAP_TEST_DRAWN may name a folder that testdata/drawn.py has filled from any other seeds.
func TestDrawnModulesAgainstPyTorch(t *testing.T) {
	dir := os.Getenv("ADVGAP_TEST_DRAWN")
	if dir == "" {
		dir = t.TempDir()
		draw := exec.CommandContext(t.Context(), interpreter(t), "-B", "testdata/drawn.py", dir, "0", "40")
		if output, err := draw.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "*.pt2"))
	refused := 0
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			source := string(read(t, strings.TrimSuffix(path, ".pt2")+".txt"))
			defer func() {
				if t.Failed() {
					t.Log(source)
				}
			}()
			testkit.Run(t, func(s *torch.Session) {
				m, err := checkpoint.Load(s, path)
				if err != nil {
					refused++
					t.Log(err)
					testkit.Refused(t, err, `the operator "`)
					return
				}
				tolerance := 1e-4
				if strings.Contains(source, "half") || strings.Contains(source, "bfloat16") {
					tolerance = 1e-2 // Gradients are summed in 16 bits, in an order of autograd's choosing.
				}
				compare(t, s, m, path, 1e-5, tolerance)
			})
		})
	}
	t.Logf("%d of %d exports were refused", refused, len(paths))
	if len(paths) < 45 || refused*10 > len(paths) {
		t.Error("want 45 exports or more, and at most 10% of them refused")
	}
}
