package experiments

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
)

// pairingSample is the number of examples by which a pairing is judged.
const pairingSample = 8

// isFar reports whether a perturbation is as large as the difference of two pictures.
func isFar(delta []float64) bool { return floats.Norm(delta, 2)/math.Sqrt(float64(len(delta))) > 0.2 }

// A candidate is a pairing, and how well a few of its pairs fit.
type candidate struct {
	pairing
	distance float64 // the sum of their perturbations' sizes, or infinite if they cannot be read
	far      bool    // whether most are far
}

func (p pairing) judged() candidate {
	c, sample, far := candidate{pairing: p}, number.Spread(p.clean.Len(), pairingSample), 0
	for _, i := range sample {
		delta, err := p.perturbation(i)
		if err != nil {
			return candidate{p, math.Inf(1), true}
		}
		if c.distance += floats.Norm(delta, 2) + floats.Norm(delta, math.Inf(1))*math.Sqrt(float64(len(delta))); isFar(delta) {
			far++
		}
	}
	c.far = 2*far > len(sample)
	return c
}

// nearest chooses among candidates, of which the plainest comes first. Some crop always comes a little
// nearer to the wrong pictures, so the nearest wins only if it is near, and clearly beats unprocessed images.
func nearest(all []candidate) pairing {
	const clearly = 0.8
	readable := slices.DeleteFunc(slices.Clone(all), func(c candidate) bool { return math.IsInf(c.distance, 1) })
	if len(readable) == 0 {
		return all[0].pairing // Measuring it reports the fault.
	}
	byDistance := func(a, b candidate) int { return cmp.Compare(a.distance, b.distance) }
	best := slices.MinFunc(readable, byDistance)
	if best.far {
		return readable[0].pairing
	}
	unprocessed := slices.DeleteFunc(readable, func(c candidate) bool { return c.data.Preprocessing != (data.Preprocessing{}) })
	if len(unprocessed) > 0 {
		if plain := slices.MinFunc(unprocessed, byDistance); best.distance > clearly*plain.distance {
			return plain.pairing
		}
	}
	return best.pairing
}

// noteOwnImages says that the data's images stand in for those that a file of examples holds, and warns if they differ.
func (w *worker) noteOwnImages(ctx context.Context, file string, own *data.Images, p pairing) error {
	const rounding = 0.51 / 255 // One of the two may have been stored as bytes.
	same := own.Shape == p.clean.Shape && own.Len() > slices.Max(p.order)
	if same {
		own = own.Select(p.order)
	}
	for i := 0; same && i < p.clean.Len(); i++ {
		delta, err := pairing{clean: p.clean, attacked: own}.perturbation(i)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return err
		}
		same = floats.Norm(delta, math.Inf(1)) <= rounding
	}
	if same {
		progress.Printf(ctx, "%s holds clean images too, which are the same as those of %s", file, p.data.path)
	} else {
		w.warn(ctx, fmt.Sprintf("%s holds clean images too, which differ from those of %s and are not used; "+
			"to measure against them, leave `data` out", file, p.data.path))
	}
	return nil
}
