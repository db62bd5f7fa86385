package results

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/jobs"
	"github.com/advgap/advgap/internal/npz"
	"github.com/advgap/advgap/internal/plan"
	"github.com/advgap/advgap/internal/run"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// A pacBayesRun is a finished study on 200 images of 16 pixels.
type pacBayesRun struct {
	*run.Run
	sub    *Substitute
	images *data.Images
	unseen []int // the places of the images that the bound is measured on
}

const trainedPrior = `
substitutes: {arch: mlp, hidden: 8, batch_norm: true}
training: {objective: ibp, epochs: 10, batch_size: 10, lr: 0.01}
attacks: {name: pgd, norm: linf, eps: 0.05, steps: 1}
certify: {norm: linf, eps: 0.05, delta: 0.1, pac_bayes: {sigmas: [0.01, 0.02]}}`

const dataFreePrior = `
substitutes: {arch: lip-mlp, frequencies: 2, cpl: [1], hidden: []}
training: {objective: margin, optimizer: adam, epochs: 20, batch_size: 20, lr: 0.05}
attacks: {name: fgm, norm: l2, eps: 0.1}
certify: {method: lipschitz, norm: l2, eps: 0.1, delta: 0.1, pac_bayes: {data_free: true, kl_weight: 1, priors: 50}}`

// runPACBayes inverts the training images and labels at the given places first.
func runPACBayes(t *testing.T, recipe string, inverted []int) pacBayesRun {
	t.Helper()
	random, images := rand.New(rand.NewPCG(1, 1)), &data.Images{Shape: data.Shape{Channels: 1, Height: 4, Width: 4}}
	var labels []int64
	for i := range 200 {
		label := random.IntN(2)
		for pixel := range 16 {
			images.Floats = append(images.Floats, 0.6*random.Float32()+0.3*float32(pixel/8^label))
		}
		if slices.Contains(inverted, i) {
			images.Floats[16*i], label = 1, 1-label
		}
		images.Labels, labels = append(images.Labels, label), append(labels, int64(label))
	}
	path := filepath.Join(t.TempDir(), "set.npz")
	file, err := os.Create(path)
	testkit.OK(t, err)
	var arrays []npz.Array
	for _, split := range []string{"train", "test"} {
		arrays = append(arrays, npz.Array{Name: "x_" + split, Shape: []int{200, 1, 4, 4}, Values: images.Floats}, npz.Array{Name: "y_" + split, Shape: []int{200}, Values: labels})
	}
	testkit.OK(t, npz.Write(file, arrays...))
	testkit.OK(t, file.Close())
	study, err := experiments.ReadStudy(strings.NewReader(fmt.Sprintf("data: %q\nimages: {whole: true, whole_test: true}%s", path, recipe)))
	testkit.OK(t, err)
	planned, err := run.New(t.Context(), plan.Study{Study: study}, t.TempDir(), "")
	testkit.OK(t, err)
	testkit.OK(t, planned.Execute(t.Context(), torch.CPU))
	stored, err := Read(planned)
	testkit.OK(t, err)
	_, unseen, err := (&inputs.Dataset{Set: &data.Set{Train: images}}).Positions(inputs.Source{Part: inputs.TrainPart, Shuffled: true, Cut: 0.7, Rest: true})
	testkit.OK(t, err)
	return pacBayesRun{planned, stored.Substitutes[0], images, unseen}
}

func (r pacBayesRun) model(t *testing.T, s *torch.Session, job string) *models.Model {
	t.Helper()
	m, err := checkpoint.Load(s, inputs.ModelRef{Job: job}.PathIn(r.Store))
	testkit.OK(t, err)
	return m
}

func TestThePriorOwesNothingToTheImagesOfTheBound(t *testing.T) {
	first := runPACBayes(t, trainedPrior, nil)
	second := runPACBayes(t, trainedPrior, first.unseen)
	testkit.Run(t, func(s *torch.Session) {
		prior, other := first.model(t, s, first.Plan.Substitutes[0].Certify.Prior), second.model(t, s, second.Plan.Substitutes[0].Certify.Prior)
		drawn := second.model(t, s, second.Plan.Substitutes[0].Model.Job)
		if canon.JSON(prior.Normalization) != canon.JSON(other.Normalization) || canon.JSON(prior.Normalization) != canon.JSON(drawn.Normalization) {
			t.Errorf("the normalisations are %v, %v and %v", prior.Normalization, other.Normalization, drawn.Normalization)
		}
		for _, p := range prior.Architecture.Params() {
			same := func(m *models.Model) bool {
				return slices.Equal(prior.Weights[p.Key].Bytes(), m.Weights[p.Key].Bytes())
			}
			if !same(other) || same(drawn) == p.Trained {
				t.Errorf("%s depends on those images, or is drawn though it is not trained, or the other way", p.Key)
			}
		}
	})
}

func TestThePACBayesBoundFollowsFromTheSavedFiles(t *testing.T) {
	r := runPACBayes(t, trainedPrior, nil)
	got := r.sub.Certificate.PACBayes
	testkit.Run(t, func(s *torch.Session) {
		job := r.Plan.Jobs[slices.IndexFunc(r.Plan.Jobs, func(j *jobs.Job) bool { return j.Settings.Kind() == "draw" })].Settings.Work.(*jobs.Draw)
		prior, mean := r.model(t, s, job.Prior.Job), r.model(t, s, job.Posteriors[slices.Index(job.Sigmas, got.Sigma)].Job)
		saved, err := checkpoint.Load(s, r.sub.Model)
		testkit.OK(t, err)
		logRatio, squares, count := 0.0, 0.0, 0.0
		for _, p := range prior.Architecture.Params() {
			w0, w1 := torch.Values[float64](prior.Weights[p.Key]), torch.Values[float64](mean.Weights[p.Key])
			for i, w := range torch.Values[float64](saved.Weights[p.Key]) {
				if fromPrior, fromMean := (w-w0[i])/got.Sigma, (w-w1[i])/got.Sigma; p.Trained {
					logRatio, squares, count = logRatio+(fromPrior*fromPrior-fromMean*fromMean)/2, squares+fromMean*fromMean, count+1
				}
			}
		}
		testkit.Near(t, "ln Q/P", got.LogRatio, logRatio, 1e-3)
		testkit.Near(t, "the draw's variance over σ²", squares/count, 1, 0.4)
		out, err := certify.Task{Settings: r.Plan.Study.Certify.Settings, Model: saved}.Run(t.Context(), s, r.images.Select(r.unseen))
		testkit.OK(t, err)
		q, p := 1-out.CertifiedAccuracy, got.Bound
		kl := (1 - q) * math.Log((1-q)/(1-p))
		if q > 0 {
			kl += q * math.Log(q/p)
		}
		testkit.Near(t, "kl", kl, (logRatio+math.Log(2*2*math.Sqrt(60)/0.1))/60, 1e-4)
		if got.PriorImages != 140 || p < q || p > 0.5 {
			t.Errorf("the prior has %d images, and the loss %g has the bound %g", got.PriorImages, q, p)
		}
	})
}

func TestTheDataFreeBoundIsOnAllTheTrainingImagesAndChargesEveryPrior(t *testing.T) {
	r := runPACBayes(t, dataFreePrior, nil)
	got := r.sub.Certificate.PACBayes
	testkit.Run(t, func(s *torch.Session) {
		saved, err := checkpoint.Load(s, r.sub.Model)
		testkit.OK(t, err)
		if saved.Normalization.Mean != nil || got.Prior != nil {
			t.Errorf("the prior has seen data: its normalisation is %v", saved.Normalization)
		}
		if layers := len(saved.Architecture.Operators()); layers != 2 {
			t.Errorf("the network has %d layers with weights, though the study lists no hidden one", layers)
		}
		out, err := certify.Task{Settings: r.Plan.Study.Certify.Settings, Model: saved}.Run(t.Context(), s, r.images)
		testkit.OK(t, err)
		q, p := 1-out.CertifiedAccuracy, got.Bound
		testkit.Near(t, "kl", stat.KullbackLeibler([]float64{q, 1 - q}, []float64{p, 1 - p}), (got.LogRatio+math.Log(50*2*math.Sqrt(200)/0.1))/200, 1e-9)
		if p < q || p > 0.5 || got.LogRatio <= 0 {
			t.Errorf("the loss %g and the log ratio %g have the bound %g", q, got.LogRatio, p)
		}
	})
}
