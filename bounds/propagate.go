package bounds

import (
	"context"
	"fmt"
	"math"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/names"
	"github.com/advgap/advgap/models"
)

// sweepCost is the multiply-adds that each of IBP and CROWN may spend on a sweep, by [certify.Method.Cost].
const sweepCost = 4e11

// SweepTrials is the most images, each at one budget, that IBP or CROWN tries for the lower bound on robust
// accuracy. The network must pass [certify.Check].
func SweepTrials(method certify.Method, a models.Architecture) int {
	return int(sweepCost / method.Cost(a))
}

// A prover is IBP or CROWN, with what it has tried in a sweep.
type prover struct {
	method certify.Method
	trials int             // of one image at one budget, that it can still afford
	failed map[int]float64 // the least budget at which it has failed on an image
	short  bool            // whether its limit has left an image untried
}

// provers returns IBP and CROWN, if they have rules for the model.
func (r *run) provers() []*prover {
	if err := certify.Check(r.Model.Architecture); err != nil {
		r.sweepNote = fmt.Sprintf("Robust accuracy is certified by the Lipschitz bound alone, as %v.", err)
		return nil
	}
	return lists.Each([]certify.Method{certify.IBP, certify.CROWN}, func(method certify.Method) *prover {
		return &prover{method: method, trials: SweepTrials(method, r.Model.Architecture), failed: map[int]float64{}}
	})
}

// propagate tries each prover in turn on the images that are still open at a budget.
func (s *sweep) propagate(ctx context.Context, eps float64) error {
	norm := s.norm
	if norm == attacks.L1 { // Its ball lies within that of L2.
		norm = attacks.L2
	}
	for _, p := range s.provers {
		open := s.where(func(i int) bool {
			limit, failed := p.failed[i]
			return s.radii[i] <= eps && eps < s.broken[i] && (!failed || eps < limit)
		})
		if len(open) > p.trials {
			open, p.short = open[:p.trials], true
		}
		if p.trials -= len(open); len(open) == 0 {
			continue
		}
		task := certify.Task{
			Settings: certify.Settings{Method: p.method, Norm: norm, Eps: &attacks.Size{Value: eps}},
			Name:     fmt.Sprintf("certifying by %s at %.3g", p.method, eps), Model: s.Model,
		}
		out, err := task.Run(ctx, s.session, s.images.Select(open))
		if err != nil {
			return err
		}
		for j, i := range open {
			if out.Proven[j] {
				s.radii[i] = math.Nextafter(eps, math.Inf(1))
			} else {
				p.failed[i] = eps
			}
		}
	}
	return nil
}

// complete runs branch and bound on the images that are still open at a budget, if it has been given time.
func (s *sweep) complete(ctx context.Context, eps float64) error {
	open := s.where(func(i int) bool { return s.radii[i] <= eps && eps < s.broken[i] })
	if s.Timeout == 0 || open == nil {
		return nil
	}
	settings := certify.Settings{Method: certify.Complete, Norm: s.norm, Eps: &attacks.Size{Value: eps}, Timeout: s.Timeout}
	out, err := certify.Task{Settings: settings, Name: "branch and bound", Model: s.Model}.Run(ctx, s.session, s.images.Select(open))
	if err != nil {
		return err
	}
	for j, i := range open {
		if out.Proven[j] {
			s.radii[i] = math.Nextafter(eps, math.Inf(1))
		} else if out.Refuted[j] {
			s.broken[i] = eps
		}
	}
	return nil
}

// methods lists the certificates that the sweep could afford, and notes those that were cut short.
func (s *sweep) methods() []string {
	used, short := []string{"lipschitz"}, []string(nil)
	for _, p := range s.provers {
		if SweepTrials(p.method, s.Model.Architecture) > 0 {
			used = append(used, string(p.method))
		}
		if p.short {
			short = append(short, string(p.method))
		}
	}
	if s.Timeout > 0 {
		used = append(used, string(certify.Complete))
	}
	if short != nil {
		s.sweepNote = fmt.Sprintf("A limit on cost cut %s short, so more may be provable; "+
			"advgap certify has no such limit.", names.Join(short))
	}
	return used
}
