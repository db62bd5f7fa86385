package inputs

import (
	"slices"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/testkit"
)

func TestThePartsOfAStudyAreDisjoint(t *testing.T) {
	set, err := data.Open(t.Context(), "fashion-mnist-sample", data.Options{})
	testkit.OK(t, err)
	for _, pair := range [][2]Part{{SubstitutePart, TargetPart}, {ValidationPart, ReportPart}, {HoldoutPart, FitPart}} {
		var all []int
		var split *data.Images
		for _, p := range pair {
			var positions []int
			split, positions, err = (&Dataset{Set: set}).Positions(Source{Part: p, Seed: 3})
			testkit.OK(t, err)
			all = append(all, positions...)
		}
		slices.Sort(all)
		if len(all) != split.Len() || len(slices.Compact(all)) != split.Len() {
			t.Errorf("%v do not share out their split", pair)
		}
	}
}

func TestShuffledPartsAreDisjointWhateverTheLabels(t *testing.T) {
	parts := func(labels []int) (all []int) {
		for _, of := range []Part{ValidationPart, ReportPart} {
			_, positions, err := (&Dataset{Set: &data.Set{Test: &data.Images{Labels: labels}}}).Positions(Source{Part: of, Shuffled: true, Seed: 3})
			testkit.OK(t, err)
			all = append(all, positions...)
		}
		return all
	}
	alike, mixed := parts(make([]int, 10)), parts([]int{0, 0, 1, 2, 2, 2, 3, 4, 5, 5})
	if !slices.Equal(alike, mixed) || !slices.Equal(slices.Sorted(slices.Values(alike)), []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}) {
		t.Errorf("the parts hold %v, and under other labels %v", alike, mixed)
	}
}
