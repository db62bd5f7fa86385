// Package parity holds what PyTorch 2.13 computes for every built-in network.
// Weights and images come from a hash that testdata/networks.py shares, so only
// the results are stored. testdata/make.py writes them.
package parity

import (
	_ "embed"
	"encoding/json"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

//go:embed testdata/pytorch.jsonl
var results string

// Normalization is that of every case.
var Normalization = models.Normalization{Mean: []float64{0.4, 0.5, 0.6}, Std: []float64{0.2, 0.25, 0.3}}

// The images of every case.
const count, classes = 6, 3

var shape = data.Shape{Channels: 3, Height: 32, Width: 32}

// A Case is one narrow network, with its dropout off.
type Case struct {
	Arch                 string
	Width                float64
	Parameters           int // at width 1
	Evaluation, Training Pass
	Adam, SGD            Steps
}

// A Pass holds the logits, and a [Sample] of the summed cross-entropy's gradient by the images.
type Pass struct{ Logits, Gradient []float64 }

// Steps holds the loss before each full-batch step, and the logits in evaluation mode after the last.
type Steps struct{ Losses, Logits []float64 }

// Cases returns every case.
func Cases(t testing.TB) (cases []Case) {
	for line := range strings.Lines(results) {
		var c Case
		testkit.OK(t, json.Unmarshal([]byte(line), &c))
		cases = append(cases, c)
	}
	return cases
}

// Each runs f as a subtest for every case.
func Each(t *testing.T, f func(t *testing.T, s *torch.Session, c Case)) {
	for _, c := range Cases(t) {
		t.Run(c.Arch, func(t *testing.T) { testkit.Run(t, func(s *torch.Session) { f(t, s, c) }) })
	}
}

// Model returns the case's network with its weights, as float32.
func (c Case) Model(t testing.TB, s *torch.Session) *models.Model {
	t.Helper()
	a, err := models.Spec{Arch: c.Arch, Width: c.Width, Dropout: new(0.0)}.Build(shape, classes)
	testkit.OK(t, err)
	return Fill(s, a, Normalization)
}

// Fill returns a model of a with the weights that the hash gives.
func Fill(s *torch.Session, a models.Architecture, n models.Normalization) *models.Model {
	weights := models.Weights{}
	for _, p := range a.Params() {
		size := number.Product(p.Shape)
		scale, shift := 0.25, -0.0625
		switch bound := math.Sqrt(4 / float64(size/p.Shape[0])); {
		case len(p.Shape) > 1:
			scale, shift = 2*bound, -bound
		case strings.HasSuffix(p.Key, ".weight"):
			scale, shift = 0.5, 0.25
		case strings.HasSuffix(p.Key, ".running_var"):
			scale, shift = 1, 0.5
		}
		weights[p.Key] = torch.New(s, uniform(p.Key, size, scale, shift), p.Shape...)
	}
	return models.Assemble(s, a, n, weights)
}

func uniform(name string, n int, scale, shift float64) []float32 {
	values, seed := make([]float32, n), uint64(crc32.ChecksumIEEE([]byte(name)))<<32
	for i := range values {
		x := seed + uint64(i)
		for range 2 {
			x *= 0x9E3779B97F4A7C15
			x ^= x >> 32
		}
		values[i] = float32(float64(x>>48)/(1<<16)*scale + shift)
	}
	return values
}

// Images returns the images of every case.
func Images() *data.Images {
	return &data.Images{Shape: shape, Floats: uniform("images", count*shape.Size(), 1, 0), Labels: []int{0, 1, 2, 0, 1, 2}}
}

// Batch is [Images] on the device.
func Batch(s *torch.Session) (x, y *torch.Tensor) { return Images().Upload(s).Batch(s.Arange(count)) }

// Sample returns a gradient's norm, and then some of its elements.
func Sample(gradient *torch.Tensor) *torch.Tensor {
	flat := gradient.Flatten(0)
	return torch.Cat(0, flat.Norm(2).Reshape(1), flat.Every(0, 769))
}

// Near checks got against want, to a share of want's largest magnitude.
func Near(t testing.TB, what string, got *torch.Tensor, want []float64, share float64) {
	t.Helper()
	testkit.AllNear(t, what, got, want, share*max(slices.Max(want), -slices.Min(want)))
}
