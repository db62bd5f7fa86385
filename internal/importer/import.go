// Package importer makes a model of a PyTorch checkpoint. It recognises a state dict's network, and settles its normalisation.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint"
	"github.com/advgap/advgap/torch"
)

// Options supplies what a foreign file does not say. Errors name a field in
// backquotes, as in `key`; `size` is Height and Width.
type Options struct {
	Key  string // which of several state dicts, or a prefix of its keys
	Arch string // a built-in network's name or a YAML file's path; empty recognises the network

	Output string // which of a torch.export file's outputs holds the logits, as in [checkpoint.Options]

	// Activation is that of a built-in network. Empty is ReLU, unless Data shows another to fit better.
	Activation graph.Activation

	Normalization string    // a convention's name, such as "imagenet" or "none"
	Mean, Std     []float64 // in its place: one value, or one a channel

	Height, Width int  // of the images; 0 takes the declared size, or Data's, or else the usual one
	Resize        bool // whether data of any size is to be brought to that one

	// Data, if set, scores the model, and chooses among the architectures and
	// normalisations that are left open. Its training images are used if it has any.
	Data *data.Set
}

// Imported is the result of [Import].
type Imported struct {
	Model      *models.Model
	Provenance checkpoint.Provenance
	Notes      []string // what was assumed or left out, which the user should hear of
	Trials     []Trial  // on the options' Data
}

// Import makes a model of a file of torch.save, torch.export or safetensors, or of a repository as [checkpoint.Files]
// takes it, running nothing in it. Where more than one function fits, it fails unless Data clearly favours
// one; the result then still holds the trials.
func Import(ctx context.Context, s *torch.Session, path string, o Options) (Imported, error) {
	job := importer{Options: o, session: s}
	if err := job.prepare(); err != nil {
		return Imported{}, err
	}
	err := job.run(ctx, path)
	debug.FreeOSMemory() // as in checkpoint.Load
	return job.Imported, cmp.Or(ctx.Err(), err)
}

type importer struct {
	Options
	Imported
	session     *torch.Session
	convention  *models.Convention
	archFile    *models.Architecture
	images      *data.Images
	size        imageSize
	reluAssumed bool // whether ReLU is only a guess
}

// prepare checks the options, before any large file is read.
func (job *importer) prepare() (err error) {
	if job.convention, err = job.chosenConvention(); err != nil {
		return err
	}
	job.size = imageSize{job.Height, job.Width}
	if job.size != (imageSize{}) && (min(job.Height, job.Width) < 1 || max(job.Height, job.Width) > 1<<14) {
		return fault.Newf("an image's height and width must be from 1 to %d", 1<<14)
	}
	if job.Data != nil {
		job.images = cmp.Or(job.Data.Train, job.Data.Test)
	}
	if job.Activation != "" {
		if job.Activation, err = graph.ParseActivation(string(job.Activation)); err != nil {
			return err
		}
	}
	if models.IsArchitectureFile(job.Arch) {
		job.archFile = new(models.Architecture)
		*job.archFile, err = models.ReadArchitecture(job.Arch)
	} else if job.Arch != "" {
		var spec models.Spec
		spec, err = models.Spec{Arch: job.Arch}.Resolve()
		job.Arch = spec.Arch
	}
	return err
}

func (job *importer) run(ctx context.Context, path string) (err error) {
	var winner *candidate
	var whole checkpoint.Opened
	if job.Provenance = (checkpoint.Provenance{"imported_from": path}); checkpoint.IsStateDict(path) {
		winner, err = job.importStateDict(ctx, path)
	} else if whole, err = job.open(path); err != nil {
		return err
	} else {
		winner, err = job.importWhole(ctx, whole)
	}
	if err != nil {
		return fault.In(path, err)
	}
	if digest, err := atomicfile.Digest(path); err == nil { // A repository has none.
		job.Provenance["imported_from"], job.Provenance["sha256"] = filepath.Base(path), digest
	}
	job.Model, job.Provenance["normalization"] = winner.model, winner.Normalization
	if job.Resize {
		job.Model.Preprocessing = job.Model.Architecture.Resizing()
	}
	warning := winner.dataWarning()
	if job.Model.Classes == nil && job.Data != nil && len(job.Data.Classes) == job.Model.Architecture.Classes() && warning == "" {
		job.Model.Classes = job.Data.Classes
	}
	if job.images != nil && job.Data.Train == nil && len(job.Trials) > 1 {
		job.Notes = append(job.Notes, "the choice was made on test images, since "+job.Data.Name+" has no training images")
	}
	if warning != "" {
		job.Notes = append(job.Notes, warning)
	}
	return nil
}

// open opens a model whose file gives its whole network.
func (job *importer) open(path string) (none checkpoint.Opened, _ error) {
	size := job.size
	if job.images != nil {
		size = cmp.Or(size, imageSize{job.images.Shape.Height, job.images.Shape.Width})
	}
	options := checkpoint.Options{Output: job.Output, Input: data.Shape{Height: size[0], Width: size[1]}}
	if job.Key != "" || job.Arch != "" || job.Activation != "" {
		return none, fault.Newf("%s brings its own network; leave `key`, `arch` and `activation` out", path)
	} else if d, err := options.Describe(path); err == nil && d.Access < checkpoint.Graph {
		return none, fault.Newf("%s hides its layers, and needs no import: give it as MODEL to advgap eval or advgap transfer", path)
	}
	return options.Open(job.session, path)
}

// importWhole gives such a model the normalisation that it has, that the options give, or that fits their data.
func (job *importer) importWhole(ctx context.Context, m checkpoint.Opened) (*candidate, error) {
	if job.size != (imageSize{}) && job.size != (imageSize{m.Input.Height, m.Input.Width}) {
		return nil, fmt.Errorf("it was made for images of %v, and takes no others", m.Input)
	}
	norms := models.UsualConventions(m.Input.Channels, m.Outputs)
	switch own := (models.Convention{Name: "stored", Normalization: m.Normalization}); {
	case !m.Unnormalized && job.convention != nil && job.convention.Mean != nil && !near(job.convention.For(m.Input.Channels), m.Normalization):
		return nil, errOwnNormalization(own)
	case !m.Unnormalized:
		norms = []models.Convention{own}
	case job.convention != nil:
		norms = []models.Convention{*job.convention}
	case job.images == nil:
		norms, job.Provenance[checkpoint.AssumedKey] = norms[:1], true
		job.Notes = append(job.Notes, "took its input to be images in [0,1]; if it expects normalised ones, give `normalization`, or `mean` and `std`")
	}
	job.Notes = append(job.Notes, m.Architecture.Program.Notes()...)
	winner, err := job.choose(ctx, m.Network.Weights, []models.Architecture{m.Architecture}, norms)
	if err == nil {
		m.Apply(winner.model)
	}
	return winner, err
}

func (job *importer) importStateDict(ctx context.Context, path string) (*candidate, error) {
	dicts, err := torchfile.ReadStateDicts(path)
	if err != nil {
		return nil, err
	}
	dict, prefix, err := pick(dicts, job.Key)
	if err != nil {
		return nil, err
	}
	src, err := newSource(dict, prefix, job.Arch, job.archFile)
	if err != nil {
		return nil, err
	}
	archs, err := job.architectures(src)
	if err != nil && prefix == "" {
		return nil, cmp.Or(job.offerNetworks(dict), err)
	} else if err != nil {
		return nil, err
	}
	norms, err := src.normalizations(job.session, job.convention, archs[0])
	if err != nil {
		return nil, err
	}
	weights, err := checkpoint.Upload(job.session, archs[0], src.named(archs[0])) // All have the same keys.
	if err != nil {
		return nil, err
	}
	winner, err := job.choose(ctx, weights, archs, norms)
	if err != nil {
		return nil, err
	}
	job.Notes = slices.Concat(src.notes, job.assumptions(src, winner), job.Notes)
	if key := strings.Trim(dict.Key+"."+prefix, "."); key != "" {
		job.Provenance["key"] = key
	}
	if src.earlier != nil {
		job.Provenance["earlier"] = src.earlier
	}
	if own, m := src.own, winner.model; own != nil {
		if own.Apply(m); len(own.Classes) != m.Architecture.Classes() {
			m.Classes = nil
		}
	}
	return winner, nil
}

// offerNetworks is the error of a state dict that is no network as a whole, if parts of it are.
func (job *importer) offerNetworks(dict torchfile.StateDict) error {
	prefixes := likelyNetworks(dict, func(prefix string) bool {
		src, err := newSource(dict, prefix, job.Arch, job.archFile)
		if err != nil {
			return false
		}
		archs, err := job.architectures(src)
		return err == nil && (len(archs[0].Operators()) > 1 || job.Arch != "") // Any linear layer would pass for a network.
	})
	if prefixes == nil {
		return nil
	}
	return fmt.Errorf("its keys are no one network, but those under %s are; if the logits depend on no others, give `key` %s, "+
		"and otherwise save the whole model with torch.export", strings.Join(prefixes, " or "), prefixes[0])
}

// architectures returns the functions that the file may be, with the activation that the user gives or else ReLU.
func (job *importer) architectures(src *source) ([]models.Architecture, error) {
	if src.declared(job.Arch) != nil {
		if job.Activation != "" {
			return nil, errors.New("its architecture file gives the activations; leave `activation` out")
		}
		return src.architectures(job.Arch, job.size)
	}
	if job.images != nil {
		job.size = cmp.Or(job.size, imageSize{job.images.Shape.Height, job.images.Shape.Width})
	}
	activation := cmp.Or(job.Activation, graph.ReLU)
	if err := src.checkPickled(activation); err != nil {
		return nil, err
	}
	archs, err := src.architectures(job.Arch, job.size)
	job.reluAssumed = err == nil && job.Activation == "" && src.activations == nil && hasActivation(archs[0])
	for i, a := range archs {
		archs[i] = withActivation(a, activation)
	}
	return archs, err
}

func (job *importer) choose(ctx context.Context, weights models.Weights, archs []models.Architecture, norms []models.Convention) (*candidate, error) {
	open, advice := openQuestions(archs, norms)
	if job.images == nil && open != "" {
		return nil, fmt.Errorf("%s; %s, or give `data` to try them", open, strings.Join(advice, " and "))
	}
	var candidates []*candidate
	for _, a := range archs {
		for _, c := range norms {
			if err := c.For(a.Input[0]).Check(a.Input[0]); err != nil {
				return nil, err
			}
			m := models.Assemble(job.session, a, c.For(a.Input[0]), weights)
			candidates = append(candidates, &candidate{Trial: Trial{Arch: a.Name, Normalization: c.Name}, model: m})
		}
	}
	if job.images == nil {
		return candidates[0], nil
	}
	if err := job.checkData(archs[0]); err != nil {
		return nil, err
	}
	t := tournament{job.session, job.images}
	left, err := t.race(ctx, candidates)
	if err == nil && job.reluAssumed {
		var better []graph.Activation
		if better, err = t.challenge(ctx, left[0]); better != nil {
			candidates, advice = crossed(candidates, append(better, graph.ReLU)), append(advice, "give its `activation`")
			left, err = t.race(ctx, candidates)
		}
	}
	if err != nil {
		return nil, err
	}
	job.Trials = lists.Each(candidates, func(c *candidate) Trial { return c.Trial })
	slices.SortStableFunc(job.Trials, func(a, b Trial) int { return cmp.Or(b.N-a.N, b.Correct-a.Correct) })
	if advice == nil {
		return left[0], nil
	}
	if relu := slices.IndexFunc(left, func(c *candidate) bool { return c.Activation == graph.ReLU }); relu > 0 && !left[0].nearChance() &&
		!slices.ContainsFunc(left, func(c *candidate) bool { return c.Arch != left[0].Arch || c.Normalization != left[0].Normalization }) {
		job.Notes = append(job.Notes, fmt.Sprintf("the activation is in doubt: of %d images, %s classifies %d correctly and ReLU %d; "+
			"see how the model was trained",
			left[0].N, left[0].Activation, left[0].Correct, left[relu].Correct))
		left[relu].Activation = ""
		return left[relu], nil
	}
	return left[0], undecided(left, strings.Join(advice, " and "))
}

// openQuestions says what is not settled, if anything, and which options settle it.
func openQuestions(archs []models.Architecture, norms []models.Convention) (open string, answers []string) {
	var questions []string
	if len(archs) > 1 {
		questions = append(questions, fmt.Sprintf("its keys fit %d different networks (%s)", len(archs), strings.Join(namesOf(archs), ", ")))
		answers = append(answers, "choose one with `arch`")
	}
	if len(norms) > 1 {
		questions = append(questions, "it does not say how images were normalised")
		answers = append(answers, fmt.Sprintf("give `mean` and `std` or `normalization` (%s)", strings.Join(lists.Each(norms, func(c models.Convention) string { return c.Name }), ", ")))
	}
	return strings.Join(questions, ", and "), answers
}

func (job *importer) checkData(a models.Architecture) error {
	if takes, has := a.InputShape(), job.images.Shape; takes != has {
		advice := "give `resize` to change the images' size, or `size` to change the model's"
		if takes.Channels != has.Channels {
			advice = "check that this is the model's data"
		}
		return fmt.Errorf("the model takes %v images, but those of %s are %v; %s", takes, job.Data.Name, has, advice)
	}
	if highest := slices.Max(job.images.Labels); highest >= a.Classes() {
		return fmt.Errorf("the model has %d classes, but the labels of %s go up to %d", a.Classes(), job.Data.Name, highest)
	}
	return nil
}

func (job *importer) assumptions(src *source, winner *candidate) (notes []string) {
	a := winner.model.Architecture
	if src.declared(job.Arch) == nil {
		if job.size == (imageSize{}) {
			notes = append(notes, fmt.Sprintf("the file does not give the size of its images: took %v; `size`, `resize` or `data` sets another", a.InputShape()))
		}
		if a.Name == "mlp" {
			layers := lists.Each(a.Operators(), func(operator models.Operator) string { return operator.Name })
			notes = append(notes, "took the layers in the order "+strings.Join(layers, ", ")+", with an activation between")
		}
		notes = append(notes, job.assumedLayers(winner))
	}
	return notes
}

// assumedLayers says what was assumed of a built-in network, since no state dict shows it.
func (job *importer) assumedLayers(winner *candidate) string {
	note, advice := "took "+winner.Arch, "check its accuracy with advgap eval"
	if job.Arch == "" {
		note = "recognised " + winner.Arch
	}
	if job.images != nil {
		advice = "check its accuracy against the one that you know"
	}
	note += " by its keys and shapes, which show no activation, stride or pool; "
	switch {
	case winner.Activation != "":
		note += fmt.Sprintf("%s fits the data best, and `activation` sets another; ", winner.Activation)
	case job.reluAssumed && job.images != nil:
		note += "took ReLU, as no other activation fits the data clearly better, and `activation` sets another; "
	case job.reluAssumed:
		note += "took ReLU, and `activation` sets another; "
	}
	return note + advice
}
