package torch

// An Operand is a *Tensor, an int or a float64. Operands broadcast as in PyTorch.
type Operand = any

// Where returns a where condition holds, and b elsewhere.
func Where(condition *Tensor, a, b Operand) *Tensor {
	// Given as a tensor, a number would be copied to the device.
	_, first := a.(*Tensor)
	_, second := b.(*Tensor)
	return condition.op(whereOverloads[[2]bool{first, second}], a, b)
}

var whereOverloads = map[[2]bool]string{
	{true, true}: "where.self", {true, false}: "where.ScalarOther", {false, true}: "where.ScalarSelf", {false, false}: "where.Scalar",
}

// Add returns t + u.
func (t *Tensor) Add(u Operand) *Tensor { return t.op("add.Tensor", u) }

// AddScaled returns t + scale·u.
func (t *Tensor) AddScaled(u *Tensor, scale float64) *Tensor { return t.op("add.Tensor", u, scale) }

// Sub returns t − u.
func (t *Tensor) Sub(u Operand) *Tensor { return t.op("sub.Tensor", u) }

// Mul returns t·u.
func (t *Tensor) Mul(u Operand) *Tensor { return t.op("mul.Tensor", u) }

// Div returns t/u.
func (t *Tensor) Div(u Operand) *Tensor { return t.op("div.Tensor", u) }

// Pow returns t to the power p.
func (t *Tensor) Pow(p float64) *Tensor { return t.op("pow.Tensor_Scalar", p) }

// Neg returns −t.
func (t *Tensor) Neg() *Tensor { return t.op("neg") }

// Abs returns |t|.
func (t *Tensor) Abs() *Tensor { return t.op("abs") }

// Sign returns −1, 0 or 1.
func (t *Tensor) Sign() *Tensor { return t.op("sign") }

// Square returns t².
func (t *Tensor) Square() *Tensor { return t.op("square") }

// Sqrt returns √t.
func (t *Tensor) Sqrt() *Tensor { return t.op("sqrt") }

// Exp returns eᵗ.
func (t *Tensor) Exp() *Tensor { return t.op("exp") }

// Log returns ln t.
func (t *Tensor) Log() *Tensor { return t.op("log") }

// Round returns the nearest whole numbers.
func (t *Tensor) Round() *Tensor { return t.op("round") }

// Minimum returns the smaller of t and u.
func (t *Tensor) Minimum(u Operand) *Tensor { return t.op("minimum", u) }

// Maximum returns the larger of t and u.
func (t *Tensor) Maximum(u Operand) *Tensor { return t.op("maximum", u) }

// Clamp limits t to [low, high].
func (t *Tensor) Clamp(low, high float64) *Tensor { return t.op("clamp", low, high) }

// Eq returns t = u.
func (t *Tensor) Eq(u Operand) *Tensor { return t.op("eq.Tensor", u) }

// Ne returns t ≠ u.
func (t *Tensor) Ne(u Operand) *Tensor { return t.op("ne.Tensor", u) }

// Lt returns t < u.
func (t *Tensor) Lt(u Operand) *Tensor { return t.op("lt.Tensor", u) }

// Le returns t ≤ u.
func (t *Tensor) Le(u Operand) *Tensor { return t.op("le.Tensor", u) }

// Gt returns t > u.
func (t *Tensor) Gt(u Operand) *Tensor { return t.op("gt.Tensor", u) }

// Ge returns t ≥ u.
func (t *Tensor) Ge(u Operand) *Tensor { return t.op("ge.Tensor", u) }

// And returns where both hold.
func (t *Tensor) And(u *Tensor) *Tensor { return t.op("logical_and", u) }

// Or returns where either holds.
func (t *Tensor) Or(u *Tensor) *Tensor { return t.op("logical_or", u) }

// Not returns where t does not hold.
func (t *Tensor) Not() *Tensor { return t.op("logical_not") }

// IsFinite returns where t is neither infinite nor NaN.
func (t *Tensor) IsFinite() *Tensor { return t.op("isfinite") }

// CopyFrom overwrites t's elements with u's.
func (t *Tensor) CopyFrom(u *Tensor) { t.op("copy_", u) }
