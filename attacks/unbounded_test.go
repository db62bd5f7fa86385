package attacks

import (
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func TestLambdaSolvesItsFixedPointEquation(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		const lambda = 20
		deviations := []float64{0.2, 0.3, 0.5}
		std := torch.New(s, deviations, 1, 3, 1, 1).To(torch.Float32)
		network, x, _ := problem(s, 6, 4)
		y := s.RandInt(4, 6)
		f := func(x *torch.Tensor) *torch.Tensor { return network(x.Sub(0.5).Div(std)) }
		run := func(steps int) Result {
			attack, err := Settings{Name: "lambda", Options: option.Values{"lambda": lambda}, Steps: steps}.Build(Units{Std: deviations})
			testkit.OK(t, err)
			return attack.Perturb(f, x, y)
		}
		sides := func(result Result) (delta, pull *torch.Tensor) {
			gradient, _ := Gradient(network, result.Images.Sub(0.5).Div(std), func(z *torch.Tensor) *torch.Tensor { return z.CrossEntropy(y) })
			return result.Images.Sub(x).Div(std), gradient.Div(lambda)
		}

		result := run(60)
		delta, pull := sides(result)
		same(t, "δ", delta, pull, 1e-5)
		if size, residual := L2.Of(delta).Max().Item(), result.Residual.Max().Item(); size < 0.1 || residual > 1e-4 {
			t.Errorf("the largest δ is %g, and the largest residual %g", size, residual)
		}

		result = run(1)
		delta, pull = sides(result)
		same(t, "an early residual", result.Residual, L2.Of(pull.Sub(delta)).Div(L2.Of(pull).Maximum(L2.Of(delta))), 1e-3)
	})
}

func TestLambdaClipsToThePixelRange(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		f, x, y := problem(s, 4, 3)
		images := build(t, Settings{Name: "lambda", Options: option.Values{"lambda": 1e-3}}).Perturb(f, x, y).Images
		testkit.AllNear(t, "range", torch.Cat(0, images.Min().Reshape(1), images.Max().Reshape(1)), []float64{0, 1}, 0)
	})
}

func TestMoveTurnsAndShifts(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x := s.Rand(2, 3, 4, 6)
		moved := func(degrees, right, down float64) *torch.Tensor {
			return move(x, torch.New(s, motion(x, degrees, right, down), 1, 2, 3).To(torch.Float32))
		}
		same(t, "a shift", moved(0, 2, -1), x.Pad(2, -2, -1, 1), 1e-5)
		turned := s.Call("rot90", x.Slice(3, 1, 5), 1, []int{2, 3})[0].Pad(1, 1)
		same(t, "a quarter turn", moved(90, 0, 0), turned, 1e-5)
		same(t, "both", moved(90, 1, 0), turned.Pad(1, -1), 1e-5)
	})
}

func TestSpatialReturnsTheWorstOfItsGrid(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		f, x, y := problem(s, 5, 3)
		want := Margin(f(x), y)
		for quarter := -1; quarter <= 1; quarter++ {
			turned := s.Call("rot90", x, quarter, []int{2, 3})[0]
			for i := range 25 {
				right, down := i/5-2, i%5-2
				want = want.Minimum(Margin(f(turned.Pad(right, -right, down, -down)), y))
			}
		}
		result := build(t, Settings{Name: "spatial", Steps: 3, Options: option.Values{"degrees": 90.0, "shift": 2.0}}).Perturb(f, x, y)
		same(t, "least margins", result.LeastMargin, want, 1e-4)
		same(t, "the images' margins", Margin(f(result.Images), y), want, 1e-4)

		still := build(t, Settings{Name: "spatial", Options: option.Values{"degrees": 0.0, "shift": 0.0}})
		same(t, "with no room to move", still.Perturb(f, x, y).Images, x, 1e-6)
	})
}
