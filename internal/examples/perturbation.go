package examples

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
)

// Perturbations is how far some examples are from their clean images.
type Perturbations struct {
	Linf       float64  `json:"linf"` // the largest in each norm, in pixel units
	L2         float64  `json:"l2"`
	OverBudget []string `json:"over_budget,omitzero"` // their files' names, or their positions from 0
}

func (s Set) perturbation(i int) ([]float64, error) {
	clean, err := s.Clean.At(i)
	attacked, other := s.Attacked.At(i)
	if err := cmp.Or(err, withoutResizing(other)); err != nil {
		return nil, err
	}
	delta := number.Convert[float64](attacked)
	floats.Sub(delta, number.Convert[float64](clean))
	return delta, nil
}

// isFar reports whether a perturbation is as large as the difference of two pictures.
func isFar(delta []float64) bool { return floats.Norm(delta, 2)/math.Sqrt(float64(len(delta))) > 0.2 }

var normOrders = map[attacks.Norm]float64{attacks.L1: 1, attacks.L2: 2, attacks.Linf: math.Inf(1)}

// Measure finds the largest perturbations of a pairing's set, and the reasons to doubt them. In the set that it
// returns, an example that is over the budget gives way to its clean image. A nil budget allows any.
func (p Pairing) Measure(ctx context.Context, s Set, budget *attacks.Ball) (_ Set, out Perturbations, warnings []string, _ error) {
	const rounding = 1e-7 // of one value in float32
	far, over := 0, map[int]bool{}
	if budget != nil {
		out.OverBudget = []string{}
	}
	for i := range s.Clean.Len() {
		delta, err := s.perturbation(i)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return s, out, nil, err
		}
		if out.Linf, out.L2 = max(out.Linf, floats.Norm(delta, math.Inf(1))), max(out.L2, floats.Norm(delta, 2)); isFar(delta) {
			far++
		}
		if budget == nil {
			continue
		}
		if order := normOrders[budget.Norm]; floats.Norm(delta, order) > budget.Eps*(1+1e-5)+rounding*math.Pow(float64(len(delta)), 1/order) {
			name := strconv.Itoa(p.Attacked[i])
			if s.Attacked.Names != nil {
				name = s.Attacked.Names[i]
			}
			out.OverBudget, over[i] = append(out.OverBudget, name), true
		}
	}
	return Set{s.Clean, data.Stream(s.Attacked, true, func(i int) ([]uint8, []float32, error) {
		from := s.Attacked
		if over[i] {
			from = s.Clean
		}
		floats, err := from.At(i)
		return nil, floats, err
	})}, out, out.warnings(s.Clean.Len(), far), nil
}

func (out Perturbations) warnings(examples, far int) (all []string) {
	if n := len(out.OverBudget); n > 0 {
		listed := out.OverBudget
		if n > 10 {
			listed = append(slices.Clone(listed[:8]), fmt.Sprint(n-8, " more"))
		}
		all = append(all, fmt.Sprintf("%d of %d examples are over the budget, and count as failed attacks: %s", n, examples, names.Join(listed)))
	}
	if far > 0 {
		all = append(all, fmt.Sprintf("%s differ from their clean images as much as other pictures would; "+
			"check that they were made of this data, in its order and with its size", number.Counted(far, "example")))
	}
	if out.Linf == 0 {
		all = append(all, "every example is its clean image")
	}
	return all
}

// CompareClean compares the clean images of a pairing's set with any that the examples' file holds, which are not used.
func (p Pairing) CompareClean(ctx context.Context, o *inputs.Opener, d *inputs.Dataset, s Set) (warning string, _ error) {
	const rounding = 0.51 / 255 // One of the two may have been stored as bytes.
	file, err := o.Dataset(ctx, p.Examples)
	if err != nil || file == d || file.Examples.Clean == nil {
		return "", err
	}
	own := file.Examples.Clean
	same := own.Shape == s.Clean.Shape && own.Len() > slices.Max(p.Attacked)
	if same {
		s.Attacked = own.Select(p.Attacked)
	}
	for i := 0; same && i < s.Clean.Len(); i++ {
		delta, err := s.perturbation(i)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return "", err
		}
		same = floats.Norm(delta, math.Inf(1)) <= rounding
	}
	if !same {
		return fmt.Sprintf("%s holds clean images too, which differ from those of %s and are not used; "+
			"to measure against them, leave `data` out", file.Path, d.Path), nil
	}
	progress.Printf(ctx, "%s holds clean images too, which are the same as those of %s", file.Path, d.Path)
	return "", nil
}
