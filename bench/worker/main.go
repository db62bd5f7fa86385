// Worker is advgap's side of the benchmark. Given a job as JSON, it saves one gradient, warms up and
// prints a line, and then answers each line of its input with one timed run.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"math"
	"os"
	"time"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/eval"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/reg"
	"github.com/advgap/advgap/torch"
	"github.com/advgap/advgap/train"
)

// job is Job of rows.py.
type job struct {
	Arch, Weights, Exported, Images, Device string
	Mean, Std                               []float64
	Batch, Steps                            int
	Eps, Beta                               float64
	Train, BF16, Graphs                     bool
}

func main() {
	var j job
	if err := json.Unmarshal([]byte(os.Args[1]), &j); err != nil {
		log.Fatal(err)
	}
	if err := j.serve(context.Background()); !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
}

func (j job) serve(ctx context.Context) error {
	device, err := torch.FindDevice(j.Device)
	if err != nil {
		return err
	}
	if device, err = device.With(torch.GPUOptions{Graphs: j.Graphs}); err != nil {
		return err
	}
	set, err := data.Open(ctx, j.Images, data.Options{})
	if err != nil {
		return err
	}
	return torch.Run(device, func(s *torch.Session) error {
		file, options := j.Weights, importer.Options{Arch: j.Arch, Mean: j.Mean, Std: j.Std}
		if j.Exported != "" {
			file, options.Arch = j.Exported, ""
		}
		imported, err := importer.Import(ctx, s, file, options)
		if err != nil {
			return err
		}
		if err := s.Scope(func() error { return j.shareGradient(s, imported.Model, set.Test) }); err != nil {
			return err
		}
		if j.Train {
			return j.train(ctx, s, imported.Model, set.Test)
		}
		return j.evaluate(ctx, s, imported.Model, set.Test)
	})
}

var requests = bufio.NewReader(os.Stdin)

// answer prints a run's outcome, and waits to be asked for the next.
func answer(seconds float64, values ...float64) error {
	if err := json.NewEncoder(os.Stdout).Encode(map[string]any{"seconds": seconds, "values": values}); err != nil {
		return err
	}
	_, err := requests.ReadString('\n')
	return err
}

// pgd is the job's attack, cut to at most the given steps.
func (j job) pgd(steps int) attacks.Settings {
	if j.Steps == 0 {
		return attacks.Settings{}
	}
	return attacks.Settings{Name: "pgd", Eps: &attacks.Size{Value: j.Eps}, Steps: min(j.Steps, steps)}
}

const warmUpSteps = 1

func (j job) evaluate(ctx context.Context, s *torch.Session, m *models.Model, images *data.Images) error {
	frozen := m.Freeze(j.precision())
	for steps := warmUpSteps; ; steps = j.Steps {
		attack, err := j.pgd(steps).Build(attacks.Units{})
		if err != nil {
			return err
		}
		began := time.Now()
		out, err := eval.Pass{Model: frozen, Attack: attack, BatchSize: j.Batch}.Run(ctx, s, images)
		if err != nil {
			return err
		}
		if err := answer(time.Since(began).Seconds(), out.Margins...); err != nil {
			return err
		}
	}
}

func (j job) train(ctx context.Context, s *torch.Session, m *models.Model, images *data.Images) error {
	task := train.Task{Model: m, Images: images, Beta: j.Beta, BFloat16: j.BF16, Log: func(r train.Record) error {
		last := r.History[len(r.History)-1]
		return answer(last.Seconds, last.Loss)
	}}
	run := func(epochs, steps int) error {
		task.Epochs, task.Attack = epochs, j.pgd(steps)
		return s.Scope(func() error { _, err := task.Run(ctx, s); return err })
	}
	if err := j.shareVectors(m); err != nil {
		return err
	}
	if err := run(1, warmUpSteps); err != nil {
		return err
	}
	return run(math.MaxInt16, j.Steps)
}

// shareVectors writes the vectors that clipping starts from. From other ones, PyTorch would take other steps.
func (j job) shareVectors(m *models.Model) error {
	var vectors []npz.Array
	for _, op := range m.Architecture.Operators() {
		if j.Beta > 0 {
			v := reg.NewClipper(op, m.Weights[op.Name+".weight"], j.Beta).Vector
			vectors = append(vectors, npz.Array{Name: op.Name, Shape: v.Shape(), Values: torch.Values[float32](v)})
		}
	}
	return atomicfile.Write(j.Weights+".vectors.npz", func(w io.Writer) error { return npz.Write(w, vectors...) })
}

func (j job) precision() torch.DType {
	if j.BF16 {
		return torch.BFloat16
	}
	return torch.Float32
}

// shareGradient writes the loss's gradient by the first images of a batch.
func (j job) shareGradient(s *torch.Session, m *models.Model, images *data.Images) error {
	const checked = 4 // as in rows.py
	x, y := images.First(j.Batch).Upload(s).Batch(s.Arange(j.Batch))
	gradient, _ := attacks.Gradient(m.Freeze(j.precision()), x, func(logits *torch.Tensor) *torch.Tensor { return logits.CrossEntropy(y) })
	gradient = gradient.Slice(0, 0, checked)
	array := npz.Array{Name: "gradient", Shape: gradient.Shape(), Values: torch.Values[float32](gradient)}
	return atomicfile.Write(j.Weights+".advgap.npz", func(w io.Writer) error { return npz.Write(w, array) })
}
