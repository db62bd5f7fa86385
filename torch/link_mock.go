//go:build mockgpu

package torch

import _ "github.com/advgap/advgap/torch/internal/mockgpu" // With this tag, the device cuda is a mock.
