//go:build !sharednative

package torch

import (
	_ "github.com/advgap/advgap/torch/internal/adjoint"  // our own operators
	_ "github.com/advgap/advgap/torch/internal/isometry" // likewise
	_ "github.com/advgap/advgap/torch/internal/kernels"  // likewise
	_ "github.com/advgap/advgap/torch/internal/native"   // the C++ side
)
