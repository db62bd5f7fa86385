package attacks

import "github.com/advgap/advgap/torch"

// A Prover reports which images it proves robust within a ball. They come in the order of their margins under attack,
// the largest first. worth is the forward passes that each proof saves, so that it can stop where it does not pay.
type Prover func(x, y *torch.Tensor, b Ball, worth float64) []bool

// proven marks the unbroken images that the defence's prover proves robust.
func (r *search) proven(b Ball, worth float64) *torch.Tensor {
	marks, unbroken := r.broken.ZerosLike(), int(r.broken.Not().Sum().Item())
	if unbroken == 0 {
		return marks
	}
	rows := r.session.Call("topk", torch.Where(r.broken, -1, r.least), unbroken)[1]
	proofs := r.Prove(r.clean.IndexSelect(0, rows), r.y.IndexSelect(0, rows), b, worth)
	return r.session.Call("index_copy", marks, 0, rows, torch.New(r.session, proofs))[0]
}
