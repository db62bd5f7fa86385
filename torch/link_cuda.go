//go:build !sharednative && !mockgpu

package torch

import _ "github.com/advgap/advgap/torch/internal/cuda" // the GPUs
