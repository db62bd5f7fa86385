package torch_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

func TestOperators(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x := torch.New(s, []float32{1, -2, 3, -4}, 2, 2)
		for name, c := range map[string]struct {
			got  *torch.Tensor
			want []float64
		}{
			"scalars":   {x.Mul(2).Add(0.5), []float64{2.5, -3.5, 6.5, -7.5}},
			"sum all":   {x.Sum(), []float64{-2}},
			"mean rows": {x.Mean(1), []float64{-0.5, -0.5}},
			"max":       {x.Max(), []float64{3}},
			"norm":      {x.Norm(1, 0), []float64{4, 6}},
			"norm all":  {x.Norm(1), []float64{10}},
			"where":     {torch.Where(x.Gt(0), x, 0), []float64{1, 0, 3, 0}},
			"maximum":   {x.Maximum(2), []float64{2, 2, 3, 2}},
			"cat":       {torch.Cat(1, x, x.Slice(1, 0, 1)), []float64{1, -2, 1, 3, -4, 3}},
			"permute":   {x.Permute(1, 0), []float64{1, 3, -2, -4}},
			"pad":       {x.Select(0, 0).Pad(1, 0), []float64{0, 1, -2}},
			"bf16":      {x.To(torch.BFloat16).Mul(0.5), []float64{0.5, -1, 1.5, -2}},
			"by name":   {s.Call("cumsum", x, 0)[0], []float64{1, -2, 4, -6}},
			"empty":     {torch.New(s, []int{}), nil},
		} {
			testkit.AllNear(t, name, c.got, c.want, 0)
		}
	})
}

func TestMisuseIsAnErrorAtTheScopesEdge(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		x := s.Rand(2, 3)
		var freed, none *torch.Tensor
		s.Do(func() { freed = s.Rand(1) })
		for want, misuse := range map[string]func(){
			"cannot be multiplied":  func() { s.Do(func() { x.MatMul(x) }) },
			"after its scope ended": func() { x.Add(freed) },
			"is nil":                func() { none.Sum() },
			"before it was set":     func() { s.Slot().Sum() },
			"Could not find schema": func() { s.Call("no_such_operator") },
			"missing argument":      func() { s.Call("mm", x) },
			"too many arguments":    func() { s.Call("relu", x, x) },
			"cannot be passed":      func() { x.Add(float32(1)) },
			"do not make":           func() { torch.New(s, []int{1, 2, 3}, 2, 2) },
		} {
			err := s.Scope(func() error { misuse(); return nil })
			if !errors.As(err, new(*torch.Error)) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
		done := make(chan error)
		go func() { done <- s.Scope(func() error { return nil }) }()
		if err := <-done; err == nil {
			t.Error("another goroutine used the session")
		}
	})
}

func TestSetCarriesAValueOutOfItsScope(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		start := s.Full(torch.Float32, 1, 1)
		x := start.Ref()
		for range 3 {
			s.Do(func() { x.Set(x.Mul(2)) })
		}
		testkit.Near(t, "x", x.Item(), 8, 0)
		testkit.Near(t, "start", start.Item(), 1, 0)
	})
}

func TestSeed(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		draw := func(keys ...int) []float32 {
			s.Seed(keys...)
			return torch.Values[float32](s.Randn(8))
		}
		if first := draw(1, 2); !slices.Equal(first, draw(1, 2)) || slices.Equal(first, draw(2, 1)) {
			t.Error("the numbers do not follow the keys")
		}
	})
}

func TestGradOfAConstantIsZero(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		testkit.AllNear(t, "gradient", torch.Grad(s.Rand(2).Sum(), s.Rand(2).Variable())[0], []float64{0, 0}, 0)
	})
}

func TestFindDevice(t *testing.T) {
	for _, name := range []string{"tpu", "cuda:x", "cuda:-1", "cpu:1", "cuda:99"} {
		_, err := torch.FindDevice(name)
		testkit.Refused(t, err, name)
	}
}

func BenchmarkCall(b *testing.B) {
	testkit.Run(b, func(s *torch.Session) {
		x := s.Rand(1)
		for b.Loop() {
			s.Do(func() { x.Detach() })
		}
	})
}
