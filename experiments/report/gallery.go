package report

import (
	"cmp"
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/figure"
	"github.com/advgap/advgap/internal/lists"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/results"
)

const galleryImages = 12

// galleries is Wang and Farnia's Figure 2, for each data set: clipping at the chosen β or
// else the least, and early stopping. Each is of the first trial that has such images.
func (s *study) galleries() (plots []plot, warnings []string) {
	for _, trials := range lists.GroupBy(lists.Where(s.paired(), trial.comparable), func(t trial) string { return t.Dataset }) {
		clipped := lists.Where(trials, func(t trial) bool { return !t.Beta.Unclipped() })
		if chosen := lists.Where(clipped, func(t trial) bool { return t.Chosen }); len(chosen) > 0 {
			clipped = chosen
		} else {
			slices.SortStableFunc(clipped, func(a, b trial) int { return a.Beta.Compare(b.Beta) })
		}
		for _, candidates := range [][]trial{clipped, lists.Where(trials, func(t trial) bool { return t.EarlyStop })} {
			gallery, err := firstGallery(candidates)
			if plots = append(plots, gallery...); err != nil {
				warnings = append(warnings, fmt.Sprintf("The pictures of perturbations are left out: %v", err))
			}
		}
	}
	return plots, warnings
}

func firstGallery(trials []trial) ([]plot, error) {
	for _, t := range trials {
		for _, sub := range t.seeds {
			examples, err := sub.Transfers[t.index].Gallery(galleryImages)
			if err != nil {
				return nil, err
			} else if examples == nil {
				continue
			}
			return []plot{{
				Figure: figure.Gallery([]string{"image", t.baseline.regulariser(), t.regulariser()}, lists.Each(examples, strip)),
				name:   "perturbations " + t.Dataset + " " + t.regulariser(),
				title:  fmt.Sprintf("Perturbations that transfer with %s and not without: %s", t.regulariser(), t.Dataset),
				caption: fmt.Sprintf("Each set is an image, the unregularised %s's perturbation (%s), and the regularised one, which alone fools %s. "+
					"Under it are the true class and the target's answer. Grey is no change, and both perturbations are magnified alike. "+
					"Seed %d drew these from the %s of this kind.", t.Arch, t.evalAttack, t.target, sub.Seed, number.Counted(sub.Transfers[t.index].Gained.Count, "image")),
			}}, nil
		}
	}
	return nil, nil
}

func strip(e results.GalleryImage) figure.Strip {
	var sizes []float64
	for i, clean := range e.Clean {
		sizes = append(sizes, math.Abs(float64(e.Baseline[i]-clean)), math.Abs(float64(e.Regularised[i]-clean)))
	}
	slices.Sort(sizes)
	// A few large values must not turn all the rest grey.
	full := cmp.Or(sizes[len(sizes)*99/100], sizes[len(sizes)-1], 1)
	perturbation := func(example []float32) image.Image {
		return picture(e.Shape, func(i int) float64 { return 0.5 + float64(example[i]-e.Clean[i])/(2*full) })
	}
	return figure.Strip{
		Label:    e.Label + " → " + e.Predicted,
		Pictures: []image.Image{picture(e.Shape, func(i int) float64 { return float64(e.Clean[i]) }), perturbation(e.Baseline), perturbation(e.Regularised)},
	}
}

// picture draws C×H×W values from 0 to 1: in colour if there are three channels, and otherwise the first.
func picture(shape data.Shape, value func(i int) float64) image.Image {
	out, plane := image.NewRGBA(image.Rect(0, 0, shape.Width, shape.Height)), 0
	if shape.Channels == 3 {
		plane = shape.Height * shape.Width
	}
	for i := range shape.Height * shape.Width {
		level := func(channel int) uint8 { return uint8(math.Round(255 * min(1, max(0, value(channel*plane+i))))) }
		out.SetRGBA(i%shape.Width, i/shape.Width, color.RGBA{level(0), level(1), level(2), 255})
	}
	return out
}
