package torch_test

import (
	"math/rand/v2"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// Large tensors come and go in random order. If two ever shared memory, one would lose its value.
func TestLargeTensorsNeverOverlap(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		random := rand.New(rand.NewPCG(1, 2))
		var slots [40]*torch.Tensor
		var values [len(slots)]float64
		for i := range slots {
			slots[i] = s.Full(torch.Float32, 0, 1)
		}
		for step := range 2000 {
			i := random.IntN(len(slots))
			s.Do(func() {
				testkit.Near(t, "the largest change", slots[i].Sub(values[i]).Abs().Max().Item(), 0, 0)
				values[i] = float64(step)
				slots[i].Set(s.Full(torch.Float32, values[i], 10_000+random.IntN(100_000)))
			})
		}
	})
}
