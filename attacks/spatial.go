package attacks

import (
	"fmt"
	"math"

	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/option"
	"github.com/advgap/advgap/torch"
)

func init() {
	grid := func(c Settings) spatial {
		return spatial{option.Get[float64](c.Options, "degrees"), option.Get[float64](c.Options, "shift"), c.Steps}
	}
	Register(Definition{
		Name: "spatial", rank: -10, Takes: []string{"steps"}, Defaults: Settings{Steps: 31}, Gradients: noGradients,
		Options: []option.Spec{
			{Key: "degrees", Default: 30.0, Rule: "natural", Usage: "spatial rotates by up to `D` degrees"},
			{Key: "shift", Default: 3.0, Rule: "natural", Usage: "spatial shifts by up to `P` pixels"},
		},
		budget: func(c Settings) string {
			return number.Format(grid(c).degrees) + "° " + number.Format(grid(c).shift) + "px"
		},
		passes: func(c Settings) float64 {
			offsets := len(spread(grid(c).shift, shifts))
			return float64(1 + len(spread(grid(c).degrees, c.Steps))*offsets*offsets)
		},
		Check: func(c Settings) error {
			if a := grid(c); a.degrees > 180 || a.shift > math.MaxInt16 {
				return fmt.Errorf("spatial rotates by 0 to 180 degrees and shifts by 0 to %d pixels, not by %g and %g", math.MaxInt16, a.degrees, a.shift)
			} else if c.Steps == 1 && a.degrees > 0 {
				return fmt.Errorf("spatial needs two or more steps to rotate by %g degrees; for shifts alone, set degrees to 0", a.degrees)
			}
			return nil
		},
		New: func(s Setup) (Attack, error) { return grid(s.Settings), nil },
	})
}

// spatial returns the image of least margin among the clean one and a grid of
// its rotations and shifts, filled with black (Engstrom et al. 2019). It shows
// the classifier every image that it may return.
type spatial struct {
	degrees, shift float64 // the most, each way
	angles         int
}

// shifts is how many the grid has along each axis.
const shifts = 5

func (a spatial) Perturb(f Classifier, clean, y *torch.Tensor) Result {
	return a.perturb(newSearch(f, clean, y))
}

func (a spatial) perturb(r *search) Result {
	f, clean := r.f, r.clean
	r.see(clean, f(clean))
	offsets := spread(a.shift, shifts)
	var moves []float64
	for _, degrees := range spread(a.degrees, a.angles) {
		for _, right := range offsets {
			for _, down := range offsets {
				moves = append(moves, motion(clean, degrees, right, down)...)
			}
		}
	}
	grid := torch.New(r.session, moves).To(torch.Float32).Reshape(-1, 2, 3) // Each copy waits for the device, so there is one.
	r.meter.expect(grid.Len())
	for i := range r.steps(grid.Len()) {
		x := move(clean, grid.Slice(0, i, i+1))
		r.see(x, f(x))
	}
	return Result{Images: r.worst, LeastMargin: r.least}
}

// spread returns n evenly spaced values from −limit to limit, or 0 alone if there is no room.
func spread(limit float64, n int) []float64 {
	if limit == 0 || n == 1 {
		return []float64{0}
	}
	values := make([]float64, n)
	for i := range values {
		values[i] = limit * (2*float64(i)/float64(n-1) - 1)
	}
	return values
}

// motion rotates images like x anticlockwise about their centre, and then shifts them by some pixels. It is the
// 2×3 matrix of where each pixel comes from, on axes that run from −1 to 1 across the image.
func motion(x *torch.Tensor, degrees, right, down float64) []float64 {
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	h, w := float64(x.Shape()[2])/2, float64(x.Shape()[3])/2
	return []float64{
		cos, -sin * h / w, (sin*down - cos*right) / w,
		sin * w / h, cos, (-sin*right - cos*down) / h,
	}
}

// move applies one motion to images.
func move(x, source *torch.Tensor) *torch.Tensor {
	const bilinear, fillZeros = 0, 0
	s, shape := x.Session(), x.Shape()
	grid := s.Call("affine_grid_generator", source, []int{1, 1, shape[2], shape[3]}, false)[0]
	return s.Call("grid_sampler", x, grid.Expand(x.Len(), shape[2], shape[3], 2), bilinear, fillZeros, false)[0].Clamp(0, 1)
}
