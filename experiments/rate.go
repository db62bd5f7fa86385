package experiments

import (
	"math"
	"slices"

	"github.com/advgap/advgap/eval"
)

func accuracy(out *eval.Outcome) eval.Rate {
	if out == nil {
		return eval.Rate{}
	}
	return eval.Rate{Count: out.Correct(), Of: len(out.Labels)}
}

// sameModel reports whether two outcomes on the same images are one model's, whatever files hold it.
func sameModel(a, b *eval.Outcome) bool {
	const rounding = 1e-3
	return a != nil && b != nil && slices.Equal(a.Predictions, b.Predictions) &&
		slices.EqualFunc(a.Margins, b.Margins, func(x, y float64) bool { return math.Abs(x-y) <= rounding*max(1, math.Abs(x)) })
}
