package train_test

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

func TestLGVKeepsTheModelsOfTheLastEpochs(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		task, stop := smallTask(s), errors.New("stop")
		plain := task
		task.Options, task.StateFile = task.Options.With("lgv", 3), filepath.Join(t.TempDir(), "state")
		task.Log = func(r train.Record) error { return map[int]error{3: stop}[len(r.History)] }
		if _, err := task.Run(t.Context(), s); !errors.Is(err, stop) {
			t.Fatal(err)
		}
		task.Log = nil
		resumed := run(t, s, task)
		path := filepath.Join(t.TempDir(), "model.safetensors")
		testkit.OK(t, checkpoint.Save(path, resumed.Final, nil))
		final, err := checkpoint.Load(s, path)
		testkit.OK(t, err)
		if len(final.Samples) != 3 || resumed.EarlyStopped.Samples != nil {
			t.Fatalf("the model has %d samples, and the early-stopped one %d", len(final.Samples), len(resumed.EarlyStopped.Samples))
		}
		for age, sample := range final.Samples {
			if plain.Epochs = 4 - age; !sameBits(final.With(sample), run(t, s, plain).Final) {
				t.Errorf("sample %d is not the model of %d epochs", age, plain.Epochs)
			}
		}
		if plain.Model = final; run(t, s, plain).Final.Samples != nil {
			t.Error("a further training keeps the samples of the earlier one")
		}
		_, err = train.Settings{Options: option.Values{"lgv": 2.5}}.Resolve()
		testkit.Refused(t, err, "not a whole number")
	})
}
