package certify

import (
	"context"
)

// radius bisects for the largest budget at which an image is proven robust, and for its nearest adversarial example.
// Each budget gets a slice of the time. Once only budgets that have outlasted their slice are left, the slices grow.
func (p searcher) radius(ctx context.Context, image subject) (low float64, high *float64) {
	ctx, cancel := context.WithTimeout(ctx, seconds(p.Timeout))
	defer cancel()
	const precision = 1e-3 // as a share of the radius
	s, shape := image.x.Session(), p.Model.Architecture.InputShape()
	widest, finest := BoxWidth(s, p.Norm, shape), PixelRounding(s, p.Norm, shape)
	top, slice := widest, seconds(p.Timeout)/64
	var hard []float64 // the least and the largest budget that have outlasted this slice
	for ctx.Err() == nil && top-low > max(precision*top, 4*finest) {
		eps := between(low, top, widest)
		if hard != nil {
			below, above := hard[0]-low, top-hard[1]
			if max(below, above) <= max((hard[1]-hard[0])/2, precision*top/4) {
				hard, slice = nil, min(4*slice, seconds(p.Timeout))
			} else if eps = between(low, hard[0], widest); above*low > below*hard[1] { // Ratios count, not differences.
				eps = between(hard[1], top, widest)
			}
		}
		var margin float64
		var distance *float64
		s.Do(func() { margin, distance = p.decide(ctx, image, eps, slice) })
		switch {
		case distance != nil:
			top, high = min(eps, *distance), distance
		case margin > 0:
			low = eps
		case hard == nil:
			hard = []float64{eps, eps}
		default:
			hard = []float64{min(hard[0], eps), max(hard[1], eps)}
		}
		if hard != nil && (hard[0] <= low || hard[1] >= top) {
			hard = nil
		}
	}
	return low, high
}

// between is the next budget to try. Small ones come first, since attacks and proofs are both quicker there.
func between(low, high, widest float64) float64 {
	if low == 0 {
		return min(high/4, widest/256)
	}
	return min((low+high)/2, 3*low)
}
