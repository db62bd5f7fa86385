package examples

import (
	"math"
	"testing"

	"github.com/advgap/advgap/internal/inputs"
)

func TestOnlyAClearlyNearerCropIsChosen(t *testing.T) {
	way := func(shortSide int, distance float64, far bool) candidate {
		return candidate{Pairing{Images: inputs.Source{DataRef: inputs.DataRef{Resize: shortSide}}}, shortSide == 0, distance, far}
	}
	for name, c := range map[string]struct {
		all  []candidate
		want int
	}{
		"a true crop":            {[]candidate{way(0, 10, true), way(33, 6, false), way(36, 1, false)}, 36},
		"all far":                {[]candidate{way(0, 10, true), way(36, 7, true)}, 0},
		"all far, of other size": {[]candidate{way(32, 10, true), way(36, 7, true)}, 32},
		"other pale pictures":    {[]candidate{way(0, 3, false), way(36, 2.8, false)}, 0},
		"of mixed sizes":         {[]candidate{way(0, math.Inf(1), true), way(32, 10, true), way(36, 9, true)}, 32},
	} {
		if got := nearest(c.all).Images.Resize; got != c.want {
			t.Errorf("%s: got the short side %d, want %d", name, got, c.want)
		}
	}
}
