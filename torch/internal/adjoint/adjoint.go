// Package adjoint registers the operator advgap::conv_adjoint, a window of a transposed convolution.
// In float64 libtorch takes one image at a time, which is several times slower on CROWN's many small ones.
package adjoint

// #cgo CXXFLAGS: -std=c++20 -g0 -I${SRCDIR}/../native
// #cgo LDFLAGS: -ltorch_cpu -lc10
import "C"
