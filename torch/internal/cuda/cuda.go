// Package cuda is the part of the C layer that knows what a GPU is.
package cuda

// #cgo CXXFLAGS: -std=c++20 -g0 -I${SRCDIR}/../native
// #cgo LDFLAGS: -ltorch_cpu -lc10
import "C"
