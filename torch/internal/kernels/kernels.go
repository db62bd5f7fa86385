// Package kernels registers the operators advgap::conv, advgap::linear, advgap::batch_norm and advgap::constant, for
// CPUs with AVX2 or AVX-512. They take fewer multiplications and fewer passes over memory than libtorch's.
package kernels

// #cgo CXXFLAGS: -std=c++20 -g0 -I${SRCDIR}/../native
// #cgo LDFLAGS: -ltorch_cpu -lc10
import "C"
