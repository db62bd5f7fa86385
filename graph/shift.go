package graph

import (
	"errors"
	"fmt"
	"strings"

	"github.com/advgap/advgap/torch"
)

func init() { declare(Shift{}) }

// Shift rolls the first four eighths of the channels by one pixel: down, up, right and left. It only moves values, and with
// an orthogonal 1×1 conv it makes an orthogonal 3×3 one at a ninth of the cost (Wu et al., "Shift: A Zero FLOP, Zero Parameter
// Alternative to Spatial Convolutions").
type Shift struct{}

// rolls has the step and the axis of each eighth that moves.
var rolls = [][2]int{{1, 2}, {-1, 2}, {1, 3}, {-1, 3}}

// Kind implements [Op].
func (Shift) Kind() string { return "shift" }

// Output implements [Layer].
func (Shift) Output(in []int) ([]int, error) {
	if len(in) != 3 {
		return nil, errors.New("shift takes images, but comes after flatten")
	} else if in[0] < 8 {
		return nil, fmt.Errorf("shift moves eighths of the channels, but its input has only %d", in[0])
	}
	return in, nil
}

func (Shift) forward(_ pass, x *torch.Tensor) *torch.Tensor {
	channels := x.Shape()[1]
	eighth := channels / 8
	return rearrange(x, func(x *torch.Tensor) *torch.Tensor {
		var parts []*torch.Tensor
		for i, roll := range rolls {
			parts = append(parts, x.Session().Call("roll", x.Slice(1, i*eighth, (i+1)*eighth), roll[:1], roll[1:])[0])
		}
		return torch.Cat(1, append(parts, x.Slice(1, 4*eighth, channels))...)
	})
}

func (Shift) traits(_, _ []int) Traits { return Traits{Role: Matrix} }

func (Shift) python(c call) string {
	var parts []string
	eighth := c.channels() / 8
	for i, roll := range rolls {
		parts = append(parts, fmt.Sprintf("%s[:, %d:%d].roll(%d, %d)", c.in[0], i*eighth, (i+1)*eighth, roll[0], roll[1]))
	}
	return fmt.Sprintf("torch.cat([%s, %s[:, %d:]], 1)", strings.Join(parts, ", "), c.in[0], 4*eighth)
}
