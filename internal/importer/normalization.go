package importer

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// chosenConvention returns the normalisation that the options give, or nil.
func (o Options) chosenConvention() (*models.Convention, error) {
	switch {
	case o.Normalization != "" && (o.Mean != nil || o.Std != nil):
		return nil, fault.Newf("give either `normalization`, or `mean` and `std`, not both")
	case (o.Mean == nil) != (o.Std == nil):
		return nil, fault.Newf("`mean` and `std` go together; give both")
	case onByteScale(o.Mean, o.Std):
		return nil, fault.Newf("`mean` %s and `std` %s are not in pixel units, 0 to 1; if they are on a scale of 255, divide both by 255", commas(o.Mean), commas(o.Std))
	case o.Mean != nil:
		return &models.Convention{Name: "given", Normalization: models.Normalization{Mean: o.Mean, Std: o.Std}}, nil
	case o.Normalization == "":
		return nil, nil
	}
	c, err := models.FindConvention(o.Normalization)
	return &c, err
}

// onByteScale reports whether a normalisation can only be meant for pixels from 0 to 255.
func onByteScale(mean, std []float64) bool {
	return slices.ContainsFunc(mean, func(v float64) bool { return math.Abs(v) > 1 }) || slices.ContainsFunc(std, func(v float64) bool { return v > 10 })
}

func commas(values []float64) string { return lists.Join(values, ",") }

// normalizations returns the one normalisation that the user or the file gives,
// or else the conventions that suit a.
func (src *source) normalizations(s *torch.Session, chosen *models.Convention, a models.Architecture) ([]models.Convention, error) {
	channels := a.Input[0]
	if src.buffers != nil {
		stored, err := src.storedConvention(s, channels)
		if err == nil && chosen != nil && !near(chosen.For(channels), stored.For(channels)) {
			err = errOwnNormalization(*stored)
		}
		if err != nil {
			return nil, err
		}
		chosen = stored
	}
	if chosen == nil && src.own != nil {
		chosen = &models.Convention{Name: "stored", Normalization: src.own.Normalization}
	}
	if chosen != nil {
		return []models.Convention{*chosen}, nil
	}
	return models.UsualConventions(channels, a.Classes()), nil
}

func errOwnNormalization(own models.Convention) error {
	return fmt.Errorf("it holds its own normalisation (mean %s, std %s), which is not the one given; leave that out", commas(own.Mean), commas(own.Std))
}

func (src *source) storedConvention(s *torch.Session, channels int) (*models.Convention, error) {
	var values [2][]float64
	for i, t := range src.buffers {
		if n := number.Product(t.Shape); n != 1 && n != channels {
			return nil, errors.New("its normalisation has neither one value nor one a channel; save the model with torch.export")
		}
		values[i] = lists.Each(torch.Values[float32](t.Float32(s)), number.Widen)
	}
	if onByteScale(values[0], values[1]) {
		src.notes = append(src.notes, fmt.Sprintf("its mean %s and std %s are for pixels from 0 to 255: divided both by 255", commas(values[0]), commas(values[1])))
		floats.Scale(1.0/255, values[0])
		floats.Scale(1.0/255, values[1])
	}
	return &models.Convention{Name: "stored", Normalization: models.Normalization{Mean: values[0], Std: values[1]}}, nil
}

// near allows for buffers that were saved in half precision.
func near(a, b models.Normalization) bool {
	return slices.EqualFunc(slices.Concat(a.Mean, a.Std), slices.Concat(b.Mean, b.Std), func(x, y float64) bool { return math.Abs(x-y) < 1e-3 })
}
