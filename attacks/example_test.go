package attacks_test

import (
	"fmt"
	"log"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/torch"
)

// brighterSide is a classifier of 1×2 grey images: its logits are the two pixels.
func brighterSide(x *torch.Tensor) *torch.Tensor { return x.Flatten(1) }

// show attacks one image of class 0.
func show(attack attacks.Attack) {
	err := torch.Run(torch.CPU, func(s *torch.Session) error {
		x, y := torch.New(s, []float32{0.6, 0.5}, 1, 1, 1, 2), torch.New(s, []int{0})
		attacked := attack.Perturb(brighterSide, x, y).Images
		fmt.Printf("pixels %.2f, margin %.2f\n", torch.Values[float32](attacked), attacks.Margin(brighterSide(attacked), y).Item())
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	attack, err := attacks.Settings{Name: "pgd", Norm: attacks.Linf, Eps: &attacks.Size{Value: 0.1}}.Build(attacks.Units{})
	if err != nil {
		log.Fatal(err)
	}
	show(attack)
	// Output: pixels [0.50 0.60], margin -0.10
}

// halving is a new attack: descent on the margin, with steps of ε, ε/2, ε/4 and so on.
// The Ball gives it projection, and has its results checked against the budget.
type halving struct{ attacks.Ball }

func (a halving) Perturb(f attacks.Classifier, clean, y *torch.Tensor) attacks.Result {
	x := clean
	for i := range 8 {
		gradient, _ := attacks.Gradient(f, x, func(logits *torch.Tensor) *torch.Tensor { return attacks.Margin(logits, y) })
		x = a.Project(x.AddScaled(a.Norm.Direction(gradient), -a.Eps/float64(int(1)<<i)), clean)
	}
	return attacks.Result{Images: x}
}

func ExampleAttack() {
	show(halving{attacks.Ball{Norm: attacks.L2, Eps: 0.2}})
	// Output: pixels [0.46 0.64], margin -0.18
}
