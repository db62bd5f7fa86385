package experiments

import (
	"cmp"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/internal/fault"
)

// checkNorm refuses a budget with no norm that is as likely meant in L∞ as in the default, L2.
func checkNorm(norm attacks.Norm, eps *attacks.Size) error {
	if norm == "" && eps != nil && !eps.Percent && 0 < eps.Value && eps.Value < 0.5 {
		return fault.Newf("eps %v could be meant in L∞ or in L2, which give very different results; give `norm` linf or `norm` l2", eps)
	}
	return nil
}

// resolveAttack also refuses what the library lets pass: an ambiguous budget, and exhaustive with no attack.
func resolveAttack(attack attacks.Settings) (attacks.Settings, error) {
	if attack.Exhaustive && attack.IsNone() {
		return attack, fault.Newf("exhaustive is set, but no attack is named; name one, such as auto")
	}
	resolved, err := attack.Resolve()
	return resolved, cmp.Or(err, checkNorm(attack.Norm, attack.Eps))
}

func resolveCertificate(c certify.Settings) (certify.Settings, error) {
	resolved, err := c.Resolve()
	if err == nil && resolved.Method != certify.Smooth { // Smoothing has only L2.
		err = checkNorm(c.Norm, c.Eps)
	}
	return resolved, err
}

// forTargets returns a resolved attack whose examples other models are to see. A search that left each
// image at the first point to fool the substitute would make examples that hardly transfer.
func forTargets(attack attacks.Settings) attacks.Settings {
	attack.Exhaustive = attack.Exhaustive || attack.Takes("exhaustive") && !attack.Takes("step_size")
	return attack
}
