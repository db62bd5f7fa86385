package tensorboard

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/train"
)

// The reader stays open while the file grows, and finds the run through a link, as in a study's folder.
func TestAgainstPyTorchsTensorBoard(t *testing.T) {
	python := os.Getenv("ADVGAP_TEST_PYTHON")
	if python == "" {
		t.Skip("needs ADVGAP_TEST_PYTHON, an interpreter with tensorboard")
	}
	job, board := t.TempDir(), t.TempDir()
	testkit.OK(t, os.Symlink(job, filepath.Join(board, "mlp (β=1)")))
	reader := exec.Command(python, "-u", "-c", `import sys
from tensorboard.backend.event_processing.event_multiplexer import EventMultiplexer
runs = EventMultiplexer()
for _ in sys.stdin:
    runs.AddRunsFromDirectory(sys.argv[1]).Reload()
    print({run: {tag: [(e.step, e.value) for e in runs.Scalars(run, tag)] for tag in sorted(tags["scalars"]) if "accuracy" not in tag or "val" in tag}
           for run, tags in runs.Runs().items()})`, board)
	ask, err := reader.StdinPipe()
	testkit.OK(t, err)
	out, err := reader.StdoutPipe()
	testkit.OK(t, err)
	testkit.OK(t, reader.Start())
	lines := bufio.NewScanner(out)
	history := []train.Epoch{
		{Epoch: 1, LR: 0.5, Loss: 2, Seconds: 3},
		{Epoch: 2, LR: 0.25, Loss: 1.5, ValidationAccuracy: new(0.75), Measures: map[string]float64{"phi": -4}},
	}
	for i, want := range []string{
		"{'mlp (β=1)': {'train/loss': [(1, 2.0)], 'train/lr': [(1, 0.5)]}}",
		"{'mlp (β=1)': {'measures/phi': [(2, -4.0)], 'train/loss': [(1, 2.0), (2, 1.5)], 'train/lr': [(1, 0.5), (2, 0.25)], 'validation/accuracy': [(2, 0.75)]}}",
	} {
		testkit.OK(t, Write(filepath.Join(job, File), history[:i+1]))
		fmt.Fprintln(ask)
		if lines.Scan(); lines.Text() != want {
			t.Errorf("after epoch %d it read %s", i+1, lines.Text())
		}
	}
	testkit.OK(t, ask.Close())
	testkit.OK(t, reader.Wait())
}
