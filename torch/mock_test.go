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

func TestTheMockRefusesWhatCUDADoes(t *testing.T) {
	onTheMock(t, func(s *torch.Session) {
		x, stray := s.Rand(2), s.Call("ones", []int{2})[0]
		unseenWait := torch.Repeat(s, func(in ...*torch.Tensor) *torch.Tensor { return s.Call("equal", in[0], in[0])[0] })
		for want, misuse := range map[string]func(){
			"on two devices":            func() { x.Add(stray) },
			"while a graph is recorded": func() { unseenWait(x); unseenWait(x); unseenWait(x) },
		} {
			if err := s.Scope(func() error { misuse(); return nil }); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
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
