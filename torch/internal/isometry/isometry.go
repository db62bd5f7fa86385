// Package isometry registers the operators of Lipschitz networks: advgap::orthogonalize, advgap::max_min and advgap::rearrange.
// Autograd's own derivatives of them take several times as long.
package isometry

// #cgo CXXFLAGS: -std=c++20 -g0 -O3 -I${SRCDIR}/../native
// #cgo LDFLAGS: -ltorch_cpu -lc10
import "C"
