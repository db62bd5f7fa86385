package jobs

import (
	"bytes"
	"encoding/json"
	"math"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/number"
)

// Beta is the bound at which layers' norms are clipped. +Inf clips nothing.
type Beta float64

// Unclipped reports whether b clips nothing.
func (b Beta) Unclipped() bool { return b == 0 || math.IsInf(float64(b), 1) }

func (b Beta) String() string {
	if b.Unclipped() {
		return "inf"
	}
	return number.Format(float64(b))
}

// UnmarshalText reads a number above zero, or inf.
func (b *Beta) UnmarshalText(text []byte) error {
	value, err := number.Parse(string(text))
	if err == nil && value <= 0 {
		err = fault.Newf("%s is not above zero; inf clips nothing", text)
	}
	*b = Beta(value)
	return err
}

// MarshalJSON writes a number, or "inf", which JSON has no number for.
func (b Beta) MarshalJSON() ([]byte, error) {
	if b.Unclipped() {
		return json.Marshal(b.String())
	}
	return json.Marshal(float64(b))
}

// UnmarshalJSON reads what [Beta.MarshalJSON] writes.
func (b *Beta) UnmarshalJSON(text []byte) error { return b.UnmarshalText(bytes.Trim(text, `"`)) }
