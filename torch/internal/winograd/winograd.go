// Package winograd registers the operator advgap::winograd_conv, a convolution
// for processors with AVX2 or AVX-512 that takes up to four times fewer multiplications.
package winograd

// #cgo CXXFLAGS: -std=c++20 -g0 -I${SRCDIR}/../native
// #cgo LDFLAGS: -ltorch_cpu -lc10
import "C"
