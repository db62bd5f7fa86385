package attacks

import "github.com/advgap/advgap/torch"

// A hope is how far an image's least margin may yet fall. A member that has one skips the images whose margins are
// larger, as in Liu et al., "Practical Evaluation of Adversarial Robustness via Adaptive Auto Attack". It compares an
// image's margins only with its own, so neither the scale of the logits nor the rest of the batch matters.
type hope struct {
	ofClean float64 // a share of the clean margin; a negative one asks for a large gain
	ofGain  float64 // plus a multiple of the margin's recent fall, which masked gradients often make large
}

// always gives up on no image.
var always hope

// anew makes the first of some members the one from whose start gains are measured.
func anew(members ...member) []member {
	members[0].resetsGain = true
	return members
}

// lost marks the images that have no hope.
func (h hope) lost(clean, before, least *torch.Tensor) *torch.Tensor {
	if h == always {
		return least.ZerosLike().To(torch.Bool)
	}
	return least.Gt(clean.Mul(h.ofClean).AddScaled(before.Sub(least), h.ofGain))
}

// share guesses how many of the unbroken images have the hope.
func (h hope) share(c Settings) float64 {
	if h == always || c.Exhaustive {
		return 1
	}
	return 0.15
}
