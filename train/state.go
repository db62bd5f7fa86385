package train

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
)

const stateVersion = "1"

// state names every tensor that changes in training. The random state is not
// among them, since each epoch derives its own.
func (t *trainer) state() map[string]*torch.Tensor {
	state := map[string]*torch.Tensor{}
	for key, w := range t.Model.Weights {
		state["model."+key] = w
	}
	for _, h := range t.hooks {
		for key, tensor := range h.State {
			state[h.Name+"."+key] = tensor
		}
	}
	t.optimizer.state(state)
	return state
}

func (t *trainer) save() error {
	if t.Verify != nil {
		if err := t.Verify(); err != nil {
			return err
		}
	}
	if t.StateFile == "" {
		return nil
	}
	record, err := json.Marshal(t.Record)
	if err != nil {
		return err
	}
	return tensorfile.Write(t.StateFile, t.state(), map[string]string{"format_version": stateVersion, "record": string(record)})
}

func (t *trainer) restore() error {
	content, err := os.ReadFile(t.StateFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = t.load(content)
	}
	if err != nil {
		return fault.Newf("%s: training cannot resume from it: %w; delete it to start again", t.StateFile, err)
	}
	return nil
}

func (t *trainer) load(content []byte) error {
	saved, metadata, err := tensorfile.Parse(content)
	if err != nil {
		return err
	}
	if version := metadata["format_version"]; version != stateVersion {
		return fmt.Errorf("it has format version %q", version)
	}
	if err := json.Unmarshal([]byte(metadata["record"]), &t.Record); err != nil {
		return err
	}
	for key, tensor := range t.state() {
		raw, ok := saved[key]
		if !ok && strings.HasPrefix(key, clipHook+".") && t.clipping.norms != nil && !t.finished() {
			// The state is from before batch norms were clipped. Their clipping starts here, and no earlier epoch can be the best.
			t.Best = reg.EarlyStop{}
			continue
		}
		if !ok || !slices.Equal(raw.Shape, tensor.Shape()) {
			return fmt.Errorf("it is of another run, with no %s of shape %v", key, tensor.Shape())
		}
		t.session.Do(func() { tensor.CopyFrom(raw.Upload(t.session)) })
	}
	return nil
}
