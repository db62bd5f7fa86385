package jobs

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
)

// Beta is the bound at which layers' norms are clipped, or a percentage of each layer's norm at the start.
// The zero value clips nothing.
type Beta struct {
	Value   float64
	Percent bool
}

// Unclipped reports whether b clips nothing.
func (b Beta) Unclipped() bool { return b == Beta{} }

// Compare orders bounds by rising value, with percentages after numbers and no clipping last.
func (b Beta) Compare(other Beta) int {
	rank := func(b Beta) []float64 {
		switch {
		case b.Unclipped():
			return []float64{2}
		case b.Percent:
			return []float64{1, b.Value}
		}
		return []float64{0, b.Value}
	}
	return slices.Compare(rank(b), rank(other))
}

func (b Beta) String() string {
	switch {
	case b.Unclipped():
		return "inf"
	case b.Percent:
		return number.Format(b.Value) + "%"
	}
	return number.Format(b.Value)
}

// UnmarshalText reads a number or a percentage above zero, or inf.
func (b *Beta) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(strings.TrimSpace(string(text)), "%")
	value, err := number.Parse(digits)
	if err == nil && value <= 0 {
		err = fault.Newf("%s is not above zero; inf clips nothing", text)
	}
	if *b = (Beta{value, percent}); math.IsInf(value, 1) {
		*b = Beta{}
	}
	return err
}

// MarshalJSON writes a number, or text for what JSON has no number for.
func (b Beta) MarshalJSON() ([]byte, error) {
	if b.Unclipped() || b.Percent {
		return json.Marshal(b.String())
	}
	return json.Marshal(b.Value)
}

// UnmarshalJSON reads what [Beta.MarshalJSON] writes.
func (b *Beta) UnmarshalJSON(text []byte) error { return b.UnmarshalText(bytes.Trim(text, `"`)) }
