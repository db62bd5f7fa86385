package torch

import "slices"

func pair(n int) []int { return []int{n, n} }

// Conv2d convolves N×C×H×W images. bias may be nil.
func (t *Tensor) Conv2d(weight, bias *Tensor, stride, padding, groups int) *Tensor {
	// oneDNN writes outside its buffers in the backward pass of a strided 1×1 conv
	// over less than a vector's worth of channels. Striding first is the same function.
	if stride > 1 && padding == 0 && t.Shape()[1] < 16 && slices.Equal(weight.Shape()[2:], pair(1)) {
		t, stride = t.Every(2, stride).Every(3, stride), 1
	}
	return t.op("conv2d", weight, bias, pair(stride), pair(padding), pair(1), groups)
}

// Linear returns t·weightᵀ + bias. bias may be nil.
func (t *Tensor) Linear(weight, bias *Tensor) *Tensor { return t.op("advgap::linear", weight, bias) }

// BatchNorm normalises each channel by mean and variance. In training it uses
// the batch's own statistics instead, and moves those two towards them.
func (t *Tensor) BatchNorm(weight, bias, mean, variance *Tensor, training bool, momentum, eps float64) *Tensor {
	return t.op("batch_norm", weight, bias, mean, variance, training, momentum, eps, true)
}

// ReLU returns max(t, 0).
func (t *Tensor) ReLU() *Tensor { return t.op("relu") }

// Tanh returns the hyperbolic tangent.
func (t *Tensor) Tanh() *Tensor { return t.op("tanh") }

// LogSoftmax returns the log-probabilities of N×K logits.
func (t *Tensor) LogSoftmax() *Tensor { return t.op("log_softmax.int", 1) }

// CrossEntropy returns the loss of each row of N×K logits.
func (t *Tensor) CrossEntropy(labels *Tensor) *Tensor {
	const noReduction = 0
	return t.op("cross_entropy_loss", labels, nil, noReduction)
}
