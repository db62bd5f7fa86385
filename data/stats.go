package data

import (
	"context"
	"math"
)

// Stats describes images in pixel units, 0 to 1.
type Stats struct {
	Mean     []float64 `json:"mean"`      // μ, of each channel
	Std      []float64 `json:"std"`       // of each channel
	MeanNorm float64   `json:"mean_norm"` // E‖x − μ‖₂, which a relative ε is a share of
}

// Measure reads the images twice: for their means, and for their distances from those.
func (im *Images) Measure(ctx context.Context) (Stats, error) {
	white, channels := 255.0, im.Shape.Channels
	if im.Floats != nil {
		white = 1
	}
	n, values := float64(im.Len()), float64(im.Len()*im.Shape.Height*im.Shape.Width)
	stats := Stats{Mean: make([]float64, channels), Std: make([]float64, channels)}
	err := im.eachPlane(ctx, white, func(c int, plane []float64) {
		sum := stats.Mean[c]
		for _, v := range plane {
			sum += v
		}
		stats.Mean[c] = sum
	})
	if err != nil {
		return stats, err
	}
	for c, sum := range stats.Mean {
		stats.Mean[c] = sum / values / white
	}
	image := 0.0
	err = im.eachPlane(ctx, white, func(c int, plane []float64) {
		mean, squares := stats.Mean[c], 0.0
		for _, v := range plane {
			d := v - mean*white
			squares += d * d
		}
		stats.Std[c] += squares
		if image += squares; c == channels-1 {
			stats.MeanNorm, image = stats.MeanNorm+math.Sqrt(image)/white/n, 0
		}
	})
	for c, squares := range stats.Std {
		stats.Std[c] = math.Sqrt(squares/values) / white
	}
	return stats, err
}

// eachPlane calls f on each channel of each image, with values from 0 to white.
func (im *Images) eachPlane(ctx context.Context, white float64, f func(channel int, plane []float64)) error {
	plane := make([]float64, im.Shape.Height*im.Shape.Width)
	return im.scan(ctx, func(batch *Images) {
		for p := range batch.Len() * im.Shape.Channels {
			if batch.Floats != nil {
				widen(plane, batch.Floats[p*len(plane):], white)
			} else {
				widen(plane, batch.Pixels[p*len(plane):], 1)
			}
			f(p%im.Shape.Channels, plane)
		}
	})
}

func widen[T uint8 | float32](to []float64, from []T, scale float64) {
	for i, v := range from[:len(to)] {
		to[i] = float64(v) * scale
	}
}
