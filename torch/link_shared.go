//go:build sharednative

package torch

// With this tag the C++ side is a shared library, which a machine with no Go
// can rebuild against its own libtorch.

// #cgo LDFLAGS: -ladvgap
import "C"
