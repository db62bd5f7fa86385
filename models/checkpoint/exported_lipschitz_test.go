package checkpoint_test

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

func TestAgainstPyTorchLipschitzConstants(t *testing.T) {
	dir := t.TempDir()
	if output, err := exec.CommandContext(t.Context(), interpreter(t), "-B", "testdata/lipschitz.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	for name, refused := range map[string]string{"max-min": "", "group-sort": "", "abs": "", "max-max": "max", "rounding": "add", "mixing": "roll"} {
		testkit.Run(t, func(s *torch.Session) {
			m, err := checkpoint.Load(s, filepath.Join(dir, name+".pt2"))
			testkit.OK(t, err)
			want, _, err := tensorfile.Parse(read(t, filepath.Join(dir, name+".safetensors")))
			testkit.OK(t, err)
			x := want["x"].Upload(s)
			testkit.AllNear(t, name, m.WithoutParametrizations(s).Freeze(torch.Float32)(x), torch.Values[float64](want["logits"].Upload(s)), 1e-5)
			images := &data.Images{Shape: m.Architecture.InputShape(), Floats: torch.Values[float32](x), Labels: make([]int, x.Len())}
			out, err := certify.Task{Settings: certify.Settings{Method: certify.Lipschitz, Eps: &attacks.Size{Value: 1}}, Model: m}.Run(t.Context(), s, images)
			if refused != "" {
				testkit.Refused(t, err, "no rule for the operator aten."+refused)
				return
			}
			testkit.OK(t, err)
			testkit.Near(t, name+"'s constant", *out.Lipschitz, want["constant"].Upload(s).Item(), 1e-5)
		})
	}
}
