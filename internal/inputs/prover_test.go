package inputs

import (
	"testing"

	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/models"
)

func TestOnlyAModelThatIsAttackedAsItsGraphHasAProver(t *testing.T) {
	layers := models.Sequence{graph.Flatten{}, graph.Linear{Name: "last", Out: 3}}
	plain := InMemory(&models.Model{Architecture: models.Architecture{Input: []int{1, 2, 2}, Layers: layers}})
	random, resized, opaque := plain, plain, plain
	random.Random, resized.resizes, opaque.Network = true, true, nil
	for name, m := range map[string]Model{"plain": plain, "random": random, "resized": resized, "opaque": opaque} {
		if has := m.Prover(t.Context()) != nil; has != (name == "plain") {
			t.Errorf("whether a %s model has a prover is %v", name, has)
		}
	}
}
