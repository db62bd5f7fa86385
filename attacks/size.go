package attacks

import (
	"math"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
)

// A Size is a budget or a step: in pixel units, or as a percentage of the
// training images' mean norm, E‖x − μ‖₂.
type Size struct {
	Value   float64
	Percent bool
}

// Units is what an attack's settings may refer to in the data and the model.
type Units struct {
	MeanNorm float64   // E‖x − μ‖₂ over the whole training split; it may be 0 unless a size is in percent
	Std      []float64 // the standard deviations that the model normalises by, if any
	Classes  int       // how many the model tells apart; 0 if that is not known

	Generator Generator // that was trained with the model, if any

	// Locate, if set, returns the path of the plug-in that a job names by its key.
	Locate func(key string) (string, error)
}

// Pixels returns the size in pixel units.
func (z Size) Pixels(units Units) (float64, error) {
	if !z.Percent {
		return z.Value, nil
	}
	if units.MeanNorm == 0 {
		return 0, fault.Newf("%v is a share of the training images' norm, and the data has no training images; give it in pixel units", z)
	}
	return z.Value / 100 * units.MeanNorm, nil
}

// UnmarshalText reads 0.5, 8/255 or 5%.
func (z *Size) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	value, err := number.Parse(digits)
	if err != nil {
		return err
	}
	*z = Size{Value: value, Percent: percent}
	return z.check()
}

func (z Size) check() error {
	if !(z.Value >= 0) || math.IsInf(z.Value, 0) {
		return fault.Newf("%v is negative or not finite; give a size such as 0.5, 8/255 or 5%%", z)
	}
	return nil
}

// MarshalText writes the size exactly.
func (z Size) MarshalText() ([]byte, error) { return []byte(z.String()), nil }

func (z Size) String() string {
	text := number.Format(z.Value)
	if z.Percent {
		return text + "%"
	}
	if levels := math.Round(z.Value * 255); levels/255 == z.Value && len(text) > 7 {
		return strconv.Itoa(int(levels)) + "/255"
	}
	return text
}
