package attacks

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

// An image that is shown to the classifier with a history is one whose gradient is then taken.
func TestTheStatedGradientsAreThoseTaken(t *testing.T) {
	for _, name := range append(Names()[1:], combinations...) {
		for _, restarts := range []int{1, 2} {
			testkit.Run(t, func(s *torch.Session) {
				f, network, x, y := residualProblem(t, s, 12, 2, 1, 3, 3)
				c, taken := Settings{Name: name, Exhaustive: true}, 0
				if c.Takes("eps") {
					if c.Eps = (&Size{Value: 0.1}); c.Takes("restarts") {
						c.Restarts = restarts
					}
				} else if c.Takes("lambda") {
					c.Options = c.Options.With("lambda", 1)
				}
				switch {
				case name == "auto" && restarts > 1, name == "game", name == "gfcs": // The one is slow, and the others have their own tests.
					return
				case c.Takes("queries"):
					c.Queries = 10
				case restarts > 1 && c.Takes("gradients"):
					c.Gradients = 123
				case name != "fgm" && c.Takes("steps"):
					c.Steps = 2
				}
				if restarts > 1 && slices.Contains(combinations, name) {
					c.Steps = 3
				}
				counted := func(x *torch.Tensor) *torch.Tensor {
					taken += int(torch.Grad(x.Sum(), x)[0].Mean(1, 2, 3).Sum().Item()) // It is zero with no history.
					return f(x)
				}
				inside(t, build(t, c), network).Perturb(counted, x, y)
				if stated := *c.GradientCount(); taken != stated*x.Len() || c.Gradients > 0 && (stated > c.Gradients || 2*stated <= c.Gradients) {
					t.Errorf("%s states %d gradients under a budget of %d, and takes %d for %d images", name, stated, c.Gradients, taken, x.Len())
				}
			})
		}
	}
}

func TestTheUsualCounts(t *testing.T) {
	for name, want := range map[string]int{
		"fgm": 1, "pgd": 15, "si": 75, "vmi": 295, "admix": 150, "ssm": 200, "bsr": 200, "pgn": 400, "mef": 400, "sgm": 10, "ilpd": 100,
		"di+ti+admix": 150, "ssm+bsr": 200, "square": 0, "auto": 2000, "ops": 200, "bpa": 10, "best-transfer": 40, "noise": 0,
	} {
		if got := *within(name, L2, 1).GradientCount(); got != want {
			t.Errorf("%s takes %d gradients, want %d", name, got, want)
		}
	}
	if got := (Settings{Name: "pgd"}).GradientCount(); got != nil {
		t.Errorf("refused settings take %d gradients", *got)
	}
}

func TestABudgetScalesTheCopiesOrElseTheSteps(t *testing.T) {
	for budgeted, plain := range map[string]string{
		`"name":"mi","gradients":40`:                              `"name":"mi","steps":40`,
		`"name":"mi","gradients":40,"steps":10,"step_size":"0.5"`: `"name":"mi","steps":40,"step_size":"0.125"`,
		`"name":"pgd","gradients":41,"restarts":4`:                `"name":"pgd","steps":10,"restarts":4`,
		`"name":"ilpd","gradients":40`:                            `"name":"ilpd","steps":40`,
		`"name":"apgd-t","gradients":40`:                          `"name":"apgd-t","steps":4`,
		`"name":"ssm","gradients":49`:                             `"name":"ssm","options":{"copies":4}`,
		`"name":"ssm","gradients":49,"steps":5`:                   `"name":"ssm","steps":5,"options":{"copies":9}`,
		`"name":"ssm","gradients":49,"options":{"copies":2}`:      `"name":"ssm","steps":24,"options":{"copies":2}`,
		`"name":"pgn","gradients":100`:                            `"name":"pgn","options":{"copies":5}`,
		`"name":"mef","gradients":100`:                            `"name":"mef","options":{"copies":5}`,
		`"name":"admix","gradients":100`:                          `"name":"admix","options":{"copies":2}`,
		`"name":"admix","gradients":40`:                           `"name":"admix","scales":4,"options":{"copies":1}`,
		`"name":"vmi","gradients":100`:                            `"name":"vmi","neighbors":6`,
		`"name":"si","gradients":100`:                             `"name":"si","scales":6`,
		`"name":"si","gradients":480`:                             `"name":"si","scales":24,"steps":20`,
	} {
		var texts [2]string
		for i, typed := range []string{budgeted, plain} {
			resolved, err := parse(t, `{"eps":"1",`+typed+`}`).Resolve()
			testkit.OK(t, err)
			text, err := json.Marshal(resolved)
			testkit.OK(t, err)
			texts[i] = string(text)
		}
		if texts[0] != texts[1] {
			t.Errorf("%s resolves to %s, want %s", budgeted, texts[0], texts[1])
		}
	}
}
