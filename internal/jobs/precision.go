package jobs

import (
	"cmp"

	"github.com/advgap/advgap/internal/names"
)

// Precision is the number format that networks are computed in.
type Precision string

// The precisions. The zero value is AutoPrecision.
const (
	AutoPrecision Precision = "auto" // bf16 in training, on hardware that has it; otherwise fp32
	FP32          Precision = "fp32"
	BF16          Precision = "bf16"
)

// UnmarshalText reads a precision's name.
func (p *Precision) UnmarshalText(text []byte) error {
	name, err := names.Find("precision", string(text), []string{string(AutoPrecision), string(FP32), string(BF16)})
	*p = Precision(name)
	return err
}

// Resolve returns the constant that p stands for.
func (p Precision) Resolve() (resolved Precision, err error) {
	err = resolved.UnmarshalText([]byte(cmp.Or(p, AutoPrecision)))
	return resolved, err
}
