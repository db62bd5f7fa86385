package inputs

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"path/filepath"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
	"github.com/advgap/advgap/models/checkpoint"
)

// Provenance is what jobs need to know of how a model was made. It is zero for one that advgap did not train.
type Provenance struct {
	InitialDigest   string  `json:"initial_sha256"`
	GeneratorDigest string  `json:"generator_sha256"`
	Images          int     `json:"images"`
	Objective       float64 `json:"objective"` // of a posterior, in its last epoch
	Trained         struct {
		Images Source `json:"images"`
	} `json:"trained"`
	Seen TrainingRecord `json:"seen"`

	// Files from before Seen have only these, and pass them on to what is trained from them.
	ImageSums []string `json:"image_sums"` // of a few training images
	TestStops int      `json:"test_stops"` // how often it or its start was stopped early by images of a test split

	Earlier *Provenance `json:"earlier"` // of the file that it was imported from
}

// Provenance returns that of a job's model, or of an outside one.
func (o *Opener) Provenance(ref ModelRef) (Provenance, error) {
	path, err := o.ModelPath(ref)
	p := describe(path, ref.Output).provenance
	if filepath.Base(path) == EarlyStopFile && p.Images > 0 && p.Seen == nil { // Format version 1 does not count the stop.
		p.TestStops = max(p.TestStops, 1)
	}
	return p, err
}

// ReadProvenance looks past any imports, to the training.
func ReadProvenance(stored checkpoint.Provenance) (p Provenance) {
	if json.Unmarshal([]byte(canon.JSON(stored)), &p) != nil {
		return Provenance{} // A program may save a model with any provenance.
	}
	for p.Earlier != nil {
		p = *p.Earlier
	}
	return p
}

// TrainedOnData reports whether the data at hand is the data set of a model's last training.
func (o *Opener) TrainedOnData(ctx context.Context, made Provenance, ref DataRef) bool {
	if made.Trained.Images.Data == "" {
		return false
	}
	if key, _ := data.Fingerprint(o.Files.Locate(ref.Data)); key == made.Trained.Images.Data {
		return true
	} else if made.Seen != nil || made.ImageSums == nil {
		return false
	}
	_, images, err := o.Images(progress.To(ctx, io.Discard), made.imagesIn(ref)) // It may be another copy of that data.
	return err == nil && images.Len() == made.Images && made.SampledFrom(images.First(2))
}

// imagesIn names the images of the model's last training, given its data.
func (p Provenance) imagesIn(ref DataRef) Source {
	src := p.Trained.Images.ExamplesOf("")
	src.Data = ref.Data
	return src
}

// SampledFrom reports whether two or more of the ImageSums are of these images. One alone may be a duplicate.
func (p Provenance) SampledFrom(images *data.Images) bool {
	const most = 20_000 // Of a large set of photographs, a spread finds them as well.
	if p.ImageSums == nil || images == nil {
		return false
	}
	found := 0
	for _, i := range number.Spread(images.Len(), most) {
		pixels, _ := images.At(i) // The job that reads the image reports a failure.
		hash := fnv.New64a()
		_ = binary.Write(hash, binary.LittleEndian, pixels) // A hash takes all that it is given.
		if slices.Contains(p.ImageSums, fmt.Sprintf("%016x", hash.Sum64())) {
			found++
		}
	}
	return found >= 2
}
