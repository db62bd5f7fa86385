package eval

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
)

// falseAlarm is the most probability with which predictions that are independent of the labels pass a test below.
const falseAlarm = 1e-4

// Mislabelled says why clean images' labels are not the model's classes, or returns "". It speaks only on evidence that
// is strong enough to refuse on: a weak, collapsed or untrained model is left to [Outcome.CleanWarnings].
// Adversarial examples can look mislabelled.
func (out *Outcome) Mislabelled() string {
	if len(out.Labels) == 0 {
		return ""
	}
	c := newConfusion(out)
	confident := math.Exp(-out.Surprise) > (1+c.chance())/2 // An untrained model gives its predictions a probability near chance.
	return cmp.Or(c.shifted(), c.permuted(confident), c.scattered(confident))
}

// A confusion is a sparse confusion matrix.
type confusion struct {
	cells               []cell      // the fullest first, and at a tie the diagonal
	labelled, predicted map[int]int // the images of each class
	own                 map[int]int // those of them that are classified correctly
	images, correct     int
}

type cell struct{ label, prediction, images int }

func (c cell) offset() int { return c.prediction - c.label }

func newConfusion(out *Outcome) confusion {
	c := confusion{labelled: map[int]int{}, predicted: map[int]int{}, own: map[int]int{}, images: len(out.Labels)}
	counts := map[[2]int]int{}
	for i, label := range out.Labels {
		c.labelled[label]++
		c.predicted[out.Predictions[i]]++
		counts[[2]int{label, out.Predictions[i]}]++
	}
	for classes, images := range counts {
		c.cells = append(c.cells, cell{classes[0], classes[1], images})
		if classes[0] == classes[1] {
			c.own[classes[0]], c.correct = images, c.correct+images
		}
	}
	slices.SortFunc(c.cells, func(a, b cell) int {
		return cmp.Or(b.images-a.images, a.offset()*a.offset()-b.offset()*b.offset(), a.label-b.label, a.prediction-b.prediction)
	})
	return c
}

// chance is the accuracy of guessing among the classes that occur, as labels or as predictions.
func (c confusion) chance() float64 {
	classes := maps.Clone(c.labelled)
	maps.Copy(classes, c.predicted)
	return 1 / float64(max(len(classes), 2))
}

// significant reports whether some cells hold more images than independent predictions would put in them,
// given that they are the best of exp(logChoices) sets of cells.
func (c confusion) significant(cells []cell, logChoices float64) bool {
	var images, share float64
	for _, cell := range cells {
		images += float64(cell.images)
		share += float64(c.labelled[cell.label]) * float64(c.predicted[cell.prediction])
	}
	n := float64(c.images)
	return logChoices+logTail(images, n, share/(n*n)) < math.Log(falseAlarm)
}

// logTail is Chernoff's bound on ln P(X ≥ k) for X ~ Binomial(n, p). The probability itself would underflow.
func logTail(k, n, p float64) float64 {
	if k <= n*p {
		return 0
	} else if k == n {
		return n * math.Log(p)
	}
	return -k*math.Log(k/(n*p)) - (n-k)*math.Log((n-k)/(n*(1-p)))
}

func imagesIn(cells []cell) (n int) {
	for _, cell := range cells {
		n += cell.images
	}
	return n
}

// shifted looks for labels that are all too low or too high by one amount, as beside a background class.
func (c confusion) shifted() string {
	const fewestClasses = 3 // Between two, every error is a shift.
	diagonals, best := map[int][]cell{}, 0
	totals := map[int]int{}
	for _, cell := range c.cells {
		offset := cell.offset()
		diagonals[offset] = append(diagonals[offset], cell)
		if totals[offset] += cell.images; totals[offset] > totals[best] {
			best = offset
		}
	}
	cells, images := diagonals[best], totals[best]
	// Labels that wrap around are rotated, which no offset fixes.
	wraps := slices.ContainsFunc(c.cells, func(cell cell) bool { return cell.label+best < 0 && 2*cell.images > c.labelled[cell.label] }) ||
		slices.ContainsFunc(diagonals[best-len(c.labelled)], func(cell cell) bool { return 2*cell.images > c.labelled[cell.label] })
	if wraps || len(cells) < fewestClasses || 2*len(cells) <= len(c.labelled) || 5*images < 2*c.images || images <= 10*c.correct ||
		!c.significant(cells, math.Log(float64(len(diagonals)))) {
		return ""
	}
	return fmt.Sprintf("it takes %d of the %d images for the class that is %+d from their label, so the data's classes are not "+
		"in the model's order; add %[3]d to the labels with `label_offset`", images, c.images, best)
}

// permuted looks for a one-to-one renaming of the classes under which the model is good. A weak model merges
// classes: it takes a for b, but b for b too. Where the labels are in another order, it takes b for something else.
func (c confusion) permuted(confident bool) string {
	const manyClasses = 8 // An untrained model can keep fewer apart by luck.
	matches, apart := c.match()
	moved := slices.DeleteFunc(slices.Clone(matches), func(cell cell) bool { return cell.offset() == 0 })
	images := imagesIn(matches)
	if len(moved) < 2 || !confident && len(c.labelled) < manyClasses || 5*apart < 4*len(c.labelled) || 5*images < 2*c.images ||
		images <= 4*c.correct && !c.displaces(moved) || !c.significant(matches, float64(len(matches))*math.Log(float64(len(c.predicted)))) {
		return ""
	}
	return fmt.Sprintf("it takes %d of the %d images of class %d for class %d, and with the classes renumbered it would classify %d of all %d "+
		"correctly, not %d, so the data's classes are not in the model's order",
		moved[0].images, c.labelled[moved[0].label], moved[0].label, moved[0].prediction, images, c.images, c.correct)
}

// match pairs labels with predictions one to one, greedily. It also counts the labels that get their commonest prediction.
func (c confusion) match() (matches []cell, apart int) {
	commonest, paired, taken := map[int]int{}, map[int]bool{}, map[int]bool{}
	for _, cell := range c.cells {
		commonest[cell.label] = max(commonest[cell.label], cell.images)
		if !paired[cell.label] && !taken[cell.prediction] {
			matches, paired[cell.label], taken[cell.prediction] = append(matches, cell), true, true
			if cell.images == commonest[cell.label] {
				apart++
			}
		}
	}
	return matches, apart
}

// displaces reports whether some class has clearly taken the place of another that has clearly moved too, as in a swap.
func (c confusion) displaces(moved []cell) bool {
	const enough = 10 // images of a class
	to := map[int]int{}
	for _, cell := range moved {
		if n := c.labelled[cell.label]; n >= enough && 2*cell.images > n && 10*c.own[cell.label] < n {
			to[cell.label] = cell.prediction
		}
	}
	for _, class := range to {
		if _, also := to[class]; also {
			return true
		}
	}
	return false
}

// scattered is for data with about one image of each class, which no renaming can be tested on. A model that cannot
// read the images is unsure of them, or gives many the same class. This one is sure, keeps them apart, and is wrong.
func (c confusion) scattered(confident bool) string {
	const fewestClasses = 30
	classes := len(c.labelled)
	matches, _ := c.match()
	repeats, agreeing := c.images-classes, imagesIn(matches)-len(matches)
	if !confident || classes < fewestClasses || repeats > classes || 10*len(c.predicted) < 9*classes ||
		20*c.correct > c.images || repeats >= 5 && 3*agreeing < repeats {
		return ""
	}
	return fmt.Sprintf("it is confident of its predictions, and spreads them over %d classes as a trained model would, yet only %d of %d "+
		"are correct, so the data's classes are not in the model's order", len(c.predicted), c.correct, c.images)
}
