// Package native compiles the C++ side of package torch and links libtorch.
// It stands apart so that a change to the Go side does not compile it again.
package native

// libtorch is what loads the CUDA backend, and no symbol of it is used, so the
// linker must be told to keep it.

// #cgo CXXFLAGS: -std=c++20 -g0
// #cgo LDFLAGS: -Wl,--no-as-needed -ltorch -ltorch_cpu -lc10
import "C"
