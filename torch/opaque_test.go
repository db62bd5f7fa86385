package torch_test

import (
	"encoding/binary"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// tripling is a backward pass that multiplies by 3, or fails.
type tripling struct {
	failure  error
	released *int
}

func (b tripling) Pullback(output, input []byte) error {
	for i := 0; i < len(output); i += 4 {
		binary.LittleEndian.PutUint32(input[i:], math.Float32bits(3*math.Float32frombits(binary.LittleEndian.Uint32(output[i:]))))
	}
	return b.failure
}

func (b tripling) Release() { *b.released++ }

func TestAnOpaqueStepTakesItsOwnBackwardPass(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		released := 0
		s.Do(func() {
			x := torch.New(s, []float32{1, 2}).Variable()
			z := torch.Opaque(x.Square(), torch.New(s, []float32{5, 7}), tripling{released: &released})
			for range 2 { // d/dx Σz² = 2z · 3 · 2x
				testkit.AllNear(t, "the gradient", torch.RetainedGrad(z.Square().Sum(), x)[0], []float64{60, 168}, 0)
			}
		})
		err := s.Scope(func() error {
			x := s.Rand(2).Variable()
			torch.Grad(torch.Opaque(x, s.Rand(2), tripling{errors.New("it broke"), &released}).Sum(), x)
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "it broke") || released != 2 {
			t.Errorf("got %v, with %d of 2 released", err, released)
		}
	})
}
