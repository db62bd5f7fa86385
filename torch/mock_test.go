//go:build mockgpu

package torch_test

import (
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func onTheMock(t *testing.T, f func(s *torch.Session)) {
	on, err := torch.FindDevice("cuda")
	testkit.OK(t, err)
	on, err = on.With(torch.GPUOptions{Graphs: true})
	testkit.OK(t, err)
	testkit.OK(t, torch.Run(on, func(s *torch.Session) error { f(s); return nil }))
}

func TestTheMockRefusesTensorsOnTwoDevices(t *testing.T) {
	onTheMock(t, func(s *torch.Session) {
		err := s.Scope(func() error { s.Rand(2).Add(s.Call("ones", []int{2})[0]); return nil })
		if err == nil || !strings.Contains(err.Error(), "on two devices") {
			t.Errorf("got %v, want a refusal of two devices", err)
		}
	})
}

func TestAReplayRunsNoGoCode(t *testing.T) {
	onTheMock(t, func(s *torch.Session) {
		calls := 0
		f := torch.Repeat(s, func(in ...*torch.Tensor) *torch.Tensor { calls++; return in[0].Add(calls) })
		for i, want := range []float64{1, 12, 23, 33, 43} {
			testkit.Near(t, "the result", f(s.Full(torch.Float32, float64(10*i), 1)).Item(), want, 0)
		}
	})
}

func TestLongWorkIsNotRecorded(t *testing.T) {
	onTheMock(t, func(s *torch.Session) {
		calls := 0
		f := torch.Repeat(s, func(in ...*torch.Tensor) *torch.Tensor {
			for range 50_001 {
				s.Do(func() { in[0].Contiguous() })
			}
			calls++
			return in[0]
		})
		for range 4 {
			f(s.Rand(1))
		}
		testkit.Near(t, "the calls", float64(calls), 4, 0)
	})
}
