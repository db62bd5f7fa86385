package jobs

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

// ResolveAttack also refuses what the library lets pass: an ambiguous budget, and exhaustive with no attack.
func ResolveAttack(attack attacks.Settings) (attacks.Settings, error) {
	if attack.Exhaustive && attack.IsNone() {
		return attack, fault.Newf("exhaustive is set, but no attack is named; name one, such as auto")
	}
	resolved, err := attack.Resolve()
	return resolved, cmp.Or(err, checkNorm(attack.Norm, attack.Eps))
}

// ResolveCertificate also refuses an ambiguous budget.
func ResolveCertificate(c certify.Settings) (certify.Settings, error) {
	resolved, err := c.Resolve()
	if err == nil && c.Radius && c.Norm == "" {
		err = fault.Newf("a radius could be meant in L∞ or in L2; give `norm` linf or `norm` l2")
	} else if err == nil && resolved.Method != certify.Smooth { // Smoothing has only L2.
		err = checkNorm(c.Norm, c.Eps)
	}
	return resolved, err
}

// AttackWithin is the attack that limits the robust accuracy from above, within a certificate's budget.
func AttackWithin(c certify.Settings) attacks.Settings {
	pgd, _ := attacks.Settings{Name: "pgd", Norm: c.Norm, Eps: c.Eps, Steps: 20}.Resolve() // The budget is resolved.
	return pgd
}
