package torch

// A reduction runs over the given dimensions and drops them; given none, it runs over all.

// Sum adds the elements up.
func (t *Tensor) Sum(dims ...int) *Tensor { return t.op("sum.dim_IntList", dims) }

// Mean averages the elements.
func (t *Tensor) Mean(dims ...int) *Tensor { return t.op("mean.dim", dims) }

// Max returns the largest element.
func (t *Tensor) Max(dims ...int) *Tensor { return t.op("amax", dims) }

// Min returns the smallest element.
func (t *Tensor) Min(dims ...int) *Tensor { return t.op("amin", dims) }

// Norm returns the vector p-norm; p may be +Inf.
func (t *Tensor) Norm(p float64, dims ...int) *Tensor { return t.op("linalg_vector_norm", p, dims) }

// ArgMax returns the position of the largest element along dim.
func (t *Tensor) ArgMax(dim int) *Tensor { return t.op("argmax", dim) }

// MatMul returns the matrix product t·u.
func (t *Tensor) MatMul(u *Tensor) *Tensor { return t.op("matmul", u) }
