package torch

// Cat joins tensors along dim.
func Cat(dim int, tensors ...*Tensor) *Tensor {
	if len(tensors) == 0 {
		fail("cat", "there are no tensors to join")
	}
	return tensors[0].Session().Call("cat", tensors, dim)[0]
}

// libtorch's MemoryFormat values.
const contiguous, channelsLast = 0, 2

// Reshape gives the elements a new shape, of which one length may be -1.
func (t *Tensor) Reshape(shape ...int) *Tensor { return t.op("reshape", shape) }

// Flatten merges the dimensions from dim on.
func (t *Tensor) Flatten(dim int) *Tensor { return t.op("flatten.using_ints", dim) }

// Unsqueeze inserts a dimension of length 1.
func (t *Tensor) Unsqueeze(dim int) *Tensor { return t.op("unsqueeze", dim) }

// Permute reorders the dimensions.
func (t *Tensor) Permute(dims ...int) *Tensor { return t.op("permute", dims) }

// Expand repeats dimensions of length 1 without copying.
func (t *Tensor) Expand(shape ...int) *Tensor { return t.op("expand", shape) }

// Slice returns a view of positions start to end-1 along dim.
func (t *Tensor) Slice(dim, start, end int) *Tensor { return t.op("slice.Tensor", dim, start, end) }

// Every returns a view of every step-th position along dim.
func (t *Tensor) Every(dim, step int) *Tensor { return t.op("slice.Tensor", dim, nil, nil, step) }

// Select returns a view of position i along dim, which it drops.
func (t *Tensor) Select(dim, i int) *Tensor { return t.op("select.int", dim, i) }

// IndexSelect returns the positions along dim that a vector lists.
func (t *Tensor) IndexSelect(dim int, index *Tensor) *Tensor { return t.op("index_select", dim, index) }

// Gather picks, for each element of index, that position along dim.
func (t *Tensor) Gather(dim int, index *Tensor) *Tensor { return t.op("gather", dim, index) }

// Pad adds zeros: before and after the last dimension, then the one before it, and so on.
func (t *Tensor) Pad(amounts ...int) *Tensor { return t.op("constant_pad_nd", amounts) }

// Contiguous returns t in row-major memory order.
func (t *Tensor) Contiguous() *Tensor { return t.op("contiguous", contiguous) }

// ChannelsLast returns an N×C×H×W tensor in the memory order that convolutions run fastest on.
func (t *Tensor) ChannelsLast() *Tensor {
	return t.op("to.dtype", t.DType(), false, false, channelsLast)
}
