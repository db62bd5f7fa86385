// Package mockgpu takes the place of package cuda under the build tag mockgpu, so that tests meet a GPU's rules
// without one. It computes on the CPU, with the CPU's random numbers.
package mockgpu

// #cgo CXXFLAGS: -std=c++20 -g0 -O0 -I${SRCDIR}/../native
// #cgo LDFLAGS: -ltorch_cpu -lc10
import "C"
