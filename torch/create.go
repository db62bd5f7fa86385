package torch

// Full returns a tensor that holds value everywhere.
func (s *Session) Full(dtype DType, value float64, shape ...int) *Tensor {
	return s.Call("full", shape, value, dtype, nil, s.device)[0]
}

// Arange returns the integers 0 to n-1.
func (s *Session) Arange(n int) *Tensor { return s.Call("arange", n, Int64, nil, s.device)[0] }

// Rand returns float32 values uniform on [0,1).
func (s *Session) Rand(shape ...int) *Tensor {
	return s.Call("rand.generator", shape, generator{}, Float32, nil, s.device)[0]
}

// Randn returns standard normal float32 values.
func (s *Session) Randn(shape ...int) *Tensor {
	return s.Call("randn.generator", shape, generator{}, Float32, nil, s.device)[0]
}

// RandInt returns integers uniform on [0,n).
func (s *Session) RandInt(n int, shape ...int) *Tensor {
	return s.Call("randint.generator", n, shape, generator{}, Int64, nil, s.device)[0]
}

// RandPerm returns the integers 0 to n-1 in random order.
func (s *Session) RandPerm(n int) *Tensor {
	return s.Call("randperm.generator", n, generator{}, Int64, nil, s.device)[0]
}

// RandGamma returns float32 values from the gamma distribution of scale 1 with the given parameter.
func (s *Session) RandGamma(alpha float64, shape ...int) *Tensor {
	return s.Full(Float32, alpha, shape...).op("_standard_gamma", generator{})
}

// ZerosLike returns zeros of t's shape, type and layout.
func (t *Tensor) ZerosLike() *Tensor { return t.op("zeros_like") }

// Clone returns a copy of t.
func (t *Tensor) Clone() *Tensor { return t.op("clone") }

// To converts the elements. It copies nothing if they have that type already.
func (t *Tensor) To(dtype DType) *Tensor { return t.op("to.dtype", dtype) }
