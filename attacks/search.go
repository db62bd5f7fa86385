package attacks

import (
	"math"
	"math/bits"

	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/torch"
)

// A search is an attack under way. Its tensors have a row for each image in play.
type search struct {
	session *torch.Session
	Defence
	model    Classifier
	f        Classifier // the model, with the gradients that are to be climbed
	clean, y *torch.Tensor
	meter    *meter

	worst, least *torch.Tensor // the point of least margin so far, and that margin
	broken       *torch.Tensor // whether that point is misclassified
	guided       *torch.Tensor // whether any gradient was not zero
	metNaN       *torch.Tensor // whether any gradient held NaN or an infinity
	queries      *torch.Tensor // the images that a query attack has shown the model, until it broke each
	spared       *torch.Tensor // whether runs with early exit leave the image out, though it is unbroken
	leads        *torch.Tensor // the most by which each class has led the label, which ranks the targets; not in a run

	// A run is a search of some rows of a whole one. See [search.run].
	whole     *search
	rows      *torch.Tensor
	earlyExit bool            // whether a broken image leaves play
	carried   []*torch.Tensor // all that loses a row then
}

func newSearch(f Classifier, clean, y *torch.Tensor) *search {
	s, n := clean.Session(), y.Len()
	return &search{
		session: s, model: f, f: f, clean: clean, y: y, meter: &meter{step: 1},
		worst: clean.Ref(), least: s.Full(torch.Float32, math.Inf(1), n),
		broken: s.Full(torch.Bool, 0, n), guided: s.Full(torch.Bool, 0, n), metNaN: s.Full(torch.Bool, 0, n),
		queries: s.Full(torch.Int64, 0, n), spared: s.Full(torch.Bool, 0, n),
	}
}

// A probe returns a gradient for images x, and their logits. The logits are nil
// if the classifier was shown something other than x.
type probe = func(f Classifier, x *torch.Tensor) (gradient, logits *torch.Tensor)

// gradientOf returns the probe that differentiates a loss. It puts zero in place
// of NaN, so that one bad pixel does not spoil an image's other pixels.
func (r *search) gradientOf(l loss) probe {
	const largest = 1e30 // It stands for infinity, and can still be summed.
	return func(f Classifier, x *torch.Tensor) (gradient, logits *torch.Tensor) {
		if r.Draws > 0 {
			gradient = x.ZerosLike()
		}
		logits = r.eachDraw(func() *torch.Tensor {
			one, logits := Gradient(f, x, l)
			if r.meter.gradients += x.Len(); r.Draws == 0 {
				gradient = one
			} else {
				gradient.Set(gradient.AddScaled(one, 1/float64(r.Draws)))
			}
			return logits
		})
		r.metNaN.Set(r.metNaN.Or(gradient.Sum(1, 2, 3).IsFinite().Not()))
		return r.session.Call("nan_to_num", gradient, 0.0, largest, -largest)[0], logits
	}
}

// climb is the loop of every gradient attack. They differ in the probe, and in
// the rule that gives the next value of x.
func (r *search) climb(x *torch.Tensor, steps int, p probe, next func(step int, gradient, logits *torch.Tensor) *torch.Tensor) {
	for step := range r.steps(steps) {
		gradient, logits := p(r.f, x)
		r.guided.Set(r.guided.Or(Linf.Of(gradient).Gt(0)))
		x.Set(next(step, gradient, logits))
	}
}

// steps yields up to n steps, each in a scope of its own, while images are in play.
func (r *search) steps(n int) func(yield func(int) bool) {
	return func(yield func(int) bool) {
		for step, more := 0, true; step < n && more; step++ {
			r.session.Do(func() { more = ((step+1)%r.stepsBetweenChecks() > 0 || r.retire()) && yield(step) })
			r.meter.tick(r.y.Len())
		}
	}
}

// onGPU reports whether reading a value, or a batch of a new size, costs more than some needless work.
func onGPU(s *torch.Session) bool { return s.Device() != torch.CPU }

// stepsBetweenChecks spaces the checks for broken images. A run has made one as it began.
func (r *search) stepsBetweenChecks() int {
	if onGPU(r.session) {
		return 20
	}
	return 1
}

// see records points that the attack may return, and returns their margins.
func (r *search) see(x, logits *torch.Tensor) *torch.Tensor {
	margin, wrong := r.margin(logits), r.broken // No draw of a random classifier is lucky enough to end an image's search.
	if r.Draws == 0 {
		wrong = logits.ArgMax(1).Ne(r.y)
	}
	r.record(x, margin, wrong)
	return margin
}

// finish checks a run's last points and returns their logits, or nil if it finds that no image is in play.
func (r *search) finish(x *torch.Tensor) (logits *torch.Tensor) {
	if x = r.carry(x); onGPU(r.session) || r.retire() {
		logits = r.logitsOf(x)
		r.see(x, logits)
	}
	return logits
}

// leadsOver is z − z_y.
func leadsOver(logits, y *torch.Tensor) *torch.Tensor {
	return logits.Sub(logit.Of(logits, y).Unsqueeze(1))
}

// noteLeads lets the logits of a run's points rank the targets of later members.
func (r *search) noteLeads(logits *torch.Tensor) {
	all := r.whole.leads
	most := all.IndexSelect(0, r.rows).Maximum(leadsOver(logits, r.y))
	all.Set(r.session.Call("index_copy", all, 0, r.rows, most)[0])
}

func (r *search) record(x, margin, wrong *torch.Tensor) {
	lower := margin.Lt(r.least)
	if r.earlyExit { // An image that is broken keeps its point, however long it stays in play.
		lower = lower.And(r.broken.Not())
	}
	r.worst.Set(choose(lower.Or(wrong.And(r.broken.Not())), x, r.worst)) // At a tie, a margin of 0 may go either way.
	r.least.Set(torch.Where(lower, margin, r.least))
	r.broken.Set(r.broken.Or(wrong))
}

// run calls attack with a search of its own, and keeps what that finds. With
// earlyExit it holds only the unbroken images that are not spared, and loses each as it breaks.
func (r *search) run(earlyExit bool, attack func(run *search)) {
	r.session.Do(func() {
		run := &search{session: r.session, Defence: r.Defence, model: r.model, f: r.f, meter: r.meter, whole: r, earlyExit: earlyExit}
		run.rows, run.clean, run.y = run.carry(r.session.Arange(r.y.Len())), run.carry(r.clean), run.carry(r.y)
		run.worst, run.least, run.broken = run.carry(r.worst), run.carry(r.least), run.carry(r.broken)
		run.guided, run.metNaN, run.queries = run.carry(r.guided), run.carry(r.metNaN), run.carry(r.queries)
		if run.spared = run.carry(r.spared); run.retire() {
			attack(run)
			run.report()
		}
	})
}

// carry returns a variable that starts as t, and keeps a row for each image in play.
func (r *search) carry(t *torch.Tensor) *torch.Tensor {
	t = t.Ref()
	r.carried = append(r.carried, t)
	return t
}

// retire takes broken and spared images out of play, and reports whether any other is left.
// Without early exit it reads nothing back from the device.
func (r *search) retire() bool {
	if !r.earlyExit {
		return true
	}
	done := r.broken.Or(r.spared)
	open := r.y.Len() - int(done.Sum().Item())
	kept := open
	if onGPU(r.session) { // cuDNN times its kernels for each new size, so broken images fill the batch up to a power of two.
		kept = 1 << bits.Len(uint(max(open, 8)-1))
	}
	if open > 0 && kept < r.y.Len() {
		r.report()
		rows := r.session.Call("argsort.stable", done.To(torch.Int64), true)[0].Slice(0, 0, kept)
		for _, t := range r.carried {
			t.Set(t.IndexSelect(0, rows))
		}
	}
	return open > 0
}

// report writes a run's findings into the whole search.
func (r *search) report() {
	write := func(whole, part *torch.Tensor) { whole.Set(r.session.Call("index_copy", whole, 0, r.rows, part)[0]) }
	write(r.whole.worst, r.worst)
	write(r.whole.least, r.least)
	write(r.whole.broken, r.broken)
	write(r.whole.guided, r.guided)
	write(r.whole.metNaN, r.metNaN)
	write(r.whole.queries, r.queries)
}

// meanOf averages n terms, and holds one at a time.
func meanOf(s *torch.Session, n int, term func(i int) *torch.Tensor) *torch.Tensor {
	sum := s.Full(torch.Float32, 0)
	for i := range n {
		s.Do(func() { sum.Set(sum.Add(term(i))) })
	}
	return sum.Div(n)
}
