package attacks

import (
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/logit"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// halfSpace is a classifier of two classes with the margin w·(x − ½), and images that it classifies as 0.
type halfSpace struct {
	w, x, y *torch.Tensor
	shown   int
}

func newHalfSpace(s *torch.Session, n int) *halfSpace {
	h := &halfSpace{w: s.Randn(1, 1, 6, 6), x: s.Rand(n, 1, 6, 6).Mul(0.2).Add(0.4), y: s.Full(torch.Int64, 0, n)}
	h.x = choose(h.margin(h.x).Gt(0), h.x, h.x.Neg().Add(1))
	return h
}

func (h *halfSpace) margin(x *torch.Tensor) *torch.Tensor { return x.Sub(0.5).Mul(h.w).Sum(1, 2, 3) }

func (h *halfSpace) logits(x *torch.Tensor) *torch.Tensor {
	h.shown += x.Len()
	return h.margin(x).Unsqueeze(1).Pad(0, 1)
}

func (h *halfSpace) labels(x *torch.Tensor) *torch.Tensor {
	z := h.logits(x.Detach())
	return logit.OneHot(z, z.ArgMax(1)).Mul(2)
}

// reach is the most that a ball can take off the margin.
func (h *halfSpace) reach(b Ball) float64 {
	return b.Eps * map[Norm]Norm{Linf: L1, L2: L2}[b.Norm].Of(h.w).Item()
}

func (h *halfSpace) attack(t *testing.T, c Settings, f Classifier, d Defence) Result {
	t.Helper()
	attack := build(t, c)
	result := Follow(attack, f, d, h.x, h.y, nil)
	testkit.OK(t, CheckBudget(attack, h.x, result.Images))
	return result
}

// Under noise on its weights, a linear model's best example is still that of the mean weights.
func TestEOTFindsTheExampleOfTheMeanModel(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		h, ball := newHalfSpace(s, 16), Ball{L2, 0.1}
		noisy := func(x *torch.Tensor) *torch.Tensor {
			return h.margin(x).Add(x.Sub(0.5).Mul(s.Randn(x.Shape()...)).Sum(1, 2, 3).Mul(2)).Unsqueeze(1).Pad(0, 1)
		}
		gain := func(c Settings, draws int) (float64, Result) {
			c.Eps = &Size{Value: ball.Eps}
			result := h.attack(t, c, noisy, Defence{Draws: draws})
			return h.margin(h.x).Sub(h.margin(result.Images)).Mean().Item() / h.reach(ball), result
		}
		one, _ := gain(Settings{Name: "fgm"}, 0)
		many, result := gain(Settings{Name: "fgm"}, 100)
		if one > 0.6 || many < 0.95 || result.Gradients != 16*100 {
			t.Errorf("one draw gains %.2f of the best, and 100 gain %.2f with %d gradients", one, many,
				result.Gradients)
		}
		// Most images are misclassified at some draw, and none may stop there.
		if got, result := gain(Settings{Name: "apgd-dlr", Steps: 10}, 20); got < 0.8 || result.Gradients != 16*10*20 {
			t.Errorf("apgd-dlr gains %.2f of the best, with %d gradients", got, result.Gradients)
		}
	})
}

func TestTheRatioOfLogits(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		z, y := torch.New(s, []float32{4, 1, 3, 0, 4, 1, 3, 0}, 2, 4), torch.New(s, []int64{0, 1})
		testkit.AllNear(t, "the ratio", marginRatio(z, y), []float64{-1.0 / 3, 1}, 1e-6)
		testkit.AllNear(t, "of two classes", marginRatio(z.Slice(1, 0, 2), y), []float64{-3, 3}, 1e-6)
	})
}

func TestAutoSuitsTheDefence(t *testing.T) {
	some := func(x *torch.Tensor) *torch.Tensor { return x }
	for want, d := range map[string]Defence{
		"apgd-ce apgd-t fab-t square polish":                          {},
		"apgd-ce apgd-dlr":                                            {Draws: 20},
		"apgd-ce (substitute) apgd-dlr (substitute) apgd-ce apgd-dlr": {Draws: 20, Substitute: some},
		"square": {NoGradients: true},
		"rays":   {NoGradients: true, NoScores: true},
		"apgd-ce (substitute) apgd-t (substitute) rays": {NoGradients: true, NoScores: true, Substitute: some},
		"apgd-ce (BPDA) apgd-t (BPDA) square":           {NoGradients: true, StraightThrough: some},
	} {
		members := membersFor(standardMembers, some, d, Linf)
		if got := strings.Join(lists.Each(members, func(m member) string { return m.name }), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// An image can be broken just if its margin is within the ball's reach.
func TestQueryAttacksNearTheExactCountWithinTheirQueries(t *testing.T) {
	for _, c := range []Settings{
		{Name: "rays", Norm: Linf, Eps: &Size{Value: 0.01}}, {Name: "square", Norm: Linf, Eps: &Size{Value: 0.01}},
		{Name: "hsja", Norm: L2, Eps: &Size{Value: 0.05}}, {Name: "gfcs", Norm: L2, Eps: &Size{Value: 0.05}},
	} {
		testkit.Run(t, func(s *torch.Session) {
			h := newHalfSpace(s, 24)
			other := &halfSpace{w: h.w.Add(s.Randn(1, 1, 6, 6).Mul(0.3))}
			f, d := h.labels, Defence{NoGradients: true, NoScores: true}
			if c.NeedsScores() {
				f, d = h.logits, Defence{NoGradients: true, Substitute: other.logits}
			}
			reach := h.reach(Ball{c.Norm, c.Eps.Value})
			c.Queries = 1500
			result := h.attack(t, c, f, d)
			broken, clearly := h.margin(result.Images).Lt(0), h.margin(h.x).Lt(0.8*reach)
			if missed := clearly.And(broken.Not()).Sum().Item(); missed > 0 || clearly.Sum().Item() < 5 {
				t.Errorf("%s misses %g of %g images", c.Name, missed, clearly.Sum().Item())
			}
			counted := result.Queries.Sum().Item() + broken.Not().Sum().Item()*float64(c.Queries)
			if float64(h.shown) != counted || result.Queries.Max().Item() > float64(c.Queries) {
				t.Errorf("%s showed the model %d images, and counts %g", c.Name, h.shown, counted)
			}
		})
	}
}

func TestASubstituteGivesOnlyTheGradients(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		h, ball := newHalfSpace(s, 24), Ball{Linf, 0.01}
		// The substitute has the right slope, and is itself never fooled.
		substitute := func(x *torch.Tensor) *torch.Tensor { return h.margin(x).Add(5).Unsqueeze(1).Pad(0, 1) }
		scores := func(x *torch.Tensor) *torch.Tensor { return h.logits(x.Detach()) }
		for name, f := range map[string]Classifier{"scores": scores, "labels": h.labels} {
			d := Defence{NoGradients: true, NoScores: name == "labels", Substitute: substitute}
			result := h.attack(t, Settings{Name: "apgd-ce", Norm: Linf, Eps: &Size{Value: ball.Eps}, Steps: 5}, f, d)
			want := torch.Values[float64](h.margin(h.x).Lt(h.reach(ball)))
			testkit.AllNear(t, name, h.margin(result.Images).Lt(0), want, 0)
		}
	})
}
