package program

import (
	"fmt"
	"slices"
	"strings"
)

// operators are those that a program may call, besides the [distributions].
// Each only computes: none reads a file or shows memory layout.
var operators = strings.Fields(`
	add sub rsub mul div neg abs exp expm1 log log1p log2 log10 sqrt rsqrt square reciprocal pow sin cos tan atan atan2 erf
	erfc sgn heaviside fix frac fake_quantize_per_tensor_affine fake_quantize_per_channel_affine
	fake_quantize_per_tensor_affine_cachemask fake_quantize_per_channel_affine_cachemask
	sign floor ceil round trunc remainder fmod floor_divide clamp clamp_min clamp_max clip minimum maximum lerp addcmul addcdiv
	where masked_fill eq ne lt le gt ge logical_not logical_and logical_or bitwise_not bitwise_and bitwise_or __and__ __or__ nan_to_num
	logical_xor bitwise_xor __xor__ __lshift__ __rshift__ bitwise_left_shift bitwise_right_shift true_divide isnan isinf isfinite

	relu relu6 leaky_relu elu celu selu gelu silu mish tanh sigmoid hardsigmoid hardswish hardtanh softplus log_sigmoid prelu glu threshold
	softshrink hardshrink softmax _softmax _safe_softmax log_softmax _log_softmax dropout feature_dropout

	sum prod mean amax amin max min var std var_mean std_mean argmax cumsum norm linalg_vector_norm linalg_norm logsumexp topk sort argsort all any
	median kthvalue

	matmul mm mv dot vdot bmm addmm baddbmm einsum linear outer tensordot scaled_dot_product_attention embedding cosine_similarity cdist
	conv1d conv2d conv3d convolution conv_transpose2d im2col col2im
	batch_norm _native_batch_norm_legit_no_training layer_norm native_layer_norm group_norm native_group_norm instance_norm rms_norm _weight_norm
	linalg_matrix_exp matrix_exp linalg_householder_product linalg_solve linalg_solve_triangular linalg_cholesky linalg_inv inverse

	max_pool1d max_pool2d max_pool2d_with_indices avg_pool1d avg_pool2d avg_pool3d
	adaptive_avg_pool1d adaptive_avg_pool2d _adaptive_avg_pool2d adaptive_max_pool2d
	upsample_nearest2d _upsample_nearest_exact2d upsample_bilinear2d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa
	grid_sampler grid_sampler_2d affine_grid_generator

	reshape flatten unflatten squeeze unsqueeze permute transpose t movedim moveaxis swapaxes swapdims mT mH matrix_H numpy_T expand expand_as repeat repeat_interleave tile
	slice select narrow unfold cat concat stack roll flip pad constant_pad_nd pixel_shuffle pixel_unshuffle channel_shuffle
	index index_select gather index_put scatter slice_scatter select_scatter diagonal_scatter tril triu diagonal meshgrid
	index_add index_copy index_fill scatter_add nonzero nonzero_numpy

	to type_as view_copy detach straight_through fill arange linspace eye zeros ones full scalar_tensor
	zeros_like ones_like full_like new_zeros new_ones new_full
	fft_rfft2 fft_irfft2 view_as_complex view_as_real polar
`)

// Allowed reports whether an operator, named without its overload, is on the list.
func Allowed(name string) bool { return slices.Contains(operators, name) || distributions[name] != nil }

// Advice is the way out for a model that advgap cannot run from its export.
const Advice = "name the module itself, as FILE.py:NAME, and Python runs it"

// Refusal names an operator that is not on the list, and the module that calls it.
func Refusal(name, module string) error {
	return fmt.Errorf("%s calls the operator %.80q, which advgap does not run; %s", Place(module), name, Advice)
}

// Place names a module in a message.
func Place(module string) string {
	if module == "" {
		return "the model's forward"
	}
	return fmt.Sprintf("the module %.120q", module)
}
