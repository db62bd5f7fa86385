package graph

import "github.com/advgap/advgap/torch"

// rearrange returns move(x), for a function that permutes the values of each image. On the CPU it asks move where each
// value comes from, and moves them in one pass, since libtorch copies short runs of channels several times more slowly.
func rearrange(x *torch.Tensor, move func(*torch.Tensor) *torch.Tensor) *torch.Tensor {
	if targetOf(x) != (target{torch.CPU, torch.Float32}) {
		return move(x)
	}
	s, in := x.Session(), x.Shape()
	order := move(s.Arange(in[1]*in[2]*in[3]).Reshape(1, in[2], in[3], in[1]).Permute(0, 3, 1, 2)).Permute(0, 2, 3, 1)
	moved := s.Call("advgap::rearrange", x.Permute(0, 2, 3, 1).Flatten(1), order)[0]
	return moved.Reshape(append(in[:1:1], order.Shape()[1:]...)...).Permute(0, 3, 1, 2)
}
