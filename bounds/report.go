package bounds

import "github.com/advgap/advgap/attacks"

// A Report holds everything that a [Task] finds. It never holds NaN or an
// infinity: an undefined value is nil, and a note says why.
type Report struct {
	Convention Convention       `json:"convention"`
	Delta      float64          `json:"delta"`
	Attack     attacks.Settings `json:"attack"`
	Split      string           `json:"split,omitempty"` // "test" if the theorems' images, under Train below, are of that split

	Layers           []Layer        `json:"layers"`
	Contributions    []Contribution `json:"contributions"`      // the largest factor first
	Log10Phi         *float64       `json:"log10_phi"`          // Φ = ∏‖Wᵢ‖₂² · Σ‖Wᵢ‖_F²/‖Wᵢ‖₂²
	Log10PhiResidual *float64       `json:"log10_phi_residual"` // with ‖Wᵢ‖₂ + 1; nil unless the network is residual
	Log10Lipschitz   *float64       `json:"log10_lipschitz"`    // proven, from normalised images to logits, in L2

	Gamma  *float64 `json:"gamma"` // the standard bound's
	Clean  Margins  `json:"clean"`
	Robust *Margins `json:"robust"` // nil without an attack
	Bounds Bounds   `json:"bounds"`

	Transfer      Transfer  `json:"transfer"`
	Measures      []Measure `json:"measures"`       // Neyshabur's nine
	MeasureBounds []Measure `json:"measure_bounds"` // and the five bounds made of them
	Bracket       *Bracket  `json:"bracket"`        // nil if the attack has no ε, or nothing can be certified

	Notes []Note `json:"notes"`
}

// A Layer holds the norms of a conv or linear layer with its batch norm folded
// in, or of a batch norm that could not be folded.
type Layer struct {
	Name          string  `json:"name"`           // the state_dict key less ".weight"
	Kind          string  `json:"kind"`           // conv, linear or batch_norm
	Spectral      float64 `json:"spectral"`       // an estimate, from below
	SpectralUpper float64 `json:"spectral_upper"` // proven
	Frobenius     float64 `json:"frobenius"`
	Norm21        float64 `json:"norm_2_1"` // the sum of the rows' L2 norms
	Units         int     `json:"units"`    // the number of rows
}

// A Contribution is one layer's part in Φ, which is the product of all the
// factors times the sum of all the stable ranks.
type Contribution struct {
	Name        string   `json:"name"`         // concatenated layers are joined by "+"
	Log10Factor *float64 `json:"log10_factor"` // of ‖Wᵢ‖₂²
	StableRank  *float64 `json:"stable_rank"`  // ‖Wᵢ‖_F²/‖Wᵢ‖₂²
	Share       *float64 `json:"share"`        // of the sum of the stable ranks, from 0 to 1
}

// Margins compares the training images' margins with the test images'.
type Margins struct {
	Train Distribution  `json:"train"`
	Test  *Distribution `json:"test"` // nil without test images
	Gap   *float64      `json:"gap"`  // the measured generalization gap: Train.Accuracy − Test.Accuracy
}

// A Distribution sums up the margins of some images.
type Distribution struct {
	N           int       `json:"n"`
	Accuracy    float64   `json:"accuracy"`    // the share of margins above zero
	Percentiles []float64 `json:"percentiles"` // 101 values: the least margin, the 1st percentile, ... the largest
}

// Bounds holds the results of Xiao, Sun and Luo.
type Bounds struct {
	Standard Bound  `json:"standard"` // Theorem 2
	Robust   *Bound `json:"robust"`   // Theorem 1, or 8 for an attack with no ε; nil without an attack
	FGM      *Bound `json:"fgm"`      // Theorem 3; nil unless the attack has an ε in L2
}

// A Bound limits the error on new images, less the margin loss on the training
// images. B and Eps are in the units of normalised images.
type Bound struct {
	Theorem  int  `json:"theorem"`  // 1, 2, 3 or 8
	Residual bool `json:"residual"` // whether Φ is Theorem 9's
	Value
	AtMedian *Value `json:"at_median"` // for [Compare]; nil if γ was given or is undefined

	Norm  attacks.Norm `json:"norm"` // of B and Eps
	B     float64      `json:"B"`    // the largest norm of a training image; in Theorem 8, of an attacked one (its D)
	Eps   float64      `json:"eps"`
	Depth int          `json:"d"`
	Width int          `json:"h"`
	M     int          `json:"m"`

	Log10Kappa *float64 `json:"log10_kappa,omitempty"` // Theorem 3's least gradient norm
}

// A Value is a bound at one margin γ. All its numbers are nil if there is no γ.
type Value struct {
	Gamma            *float64  `json:"gamma"`
	GammaRule        GammaRule `json:"gamma_rule"`
	MarginLoss       *float64  `json:"margin_loss"` // the share of training margins at or below γ
	Log10PhiByGamma2 *float64  `json:"log10_phi_by_gamma2"`
	Log10Order       *float64  `json:"log10_order"`    // what stands inside the theorem's O(·)
	Log10Explicit    *float64  `json:"log10_explicit"` // with the proof's constants; nil where the proof does not hold
	Vacuous          *bool     `json:"vacuous"`        // whether the margin loss and the bound reach 1; false only of an explicit form
}

// A GammaRule says where γ came from.
type GammaRule string

// The rules, in the order in which they are tried.
const (
	GivenGamma      GammaRule = "given"      // by the settings
	PercentileGamma GammaRule = "percentile" // the 5th percentile of the training margins
	MedianGamma     GammaRule = "median"     // of the positive margins, as that percentile is not positive
)

// Transfer holds Wang and Farnia's Theorem 1, with the model as the substitute.
type Transfer struct {
	Log10Lw          *float64 `json:"log10_l_w"`
	Log10Rw          *float64 `json:"log10_r_w"`
	Log10RV          *float64 `json:"log10_r_v"` // the largest of the targets'; nil without targets
	Tau              float64  `json:"tau"`
	Log10LeastLambda *float64 `json:"log10_least_lambda"`
	Log10Lambda      *float64 `json:"log10_lambda"` // the least, or that of the attack lambda if it is larger
	Log10Order       *float64 `json:"log10_order"`  // eq. 12 at that λ, with c = 1; nil without targets
	Vacuous          *bool    `json:"vacuous"`
	B                float64  `json:"B"` // the Frobenius norm of the normalised training images
	D                int      `json:"D"` // the longest side of any layer's matrix
	N                int      `json:"n"`
}

// A Measure is one line of what Neyshabur's generalization-bounds prints.
type Measure struct {
	Name  string   `json:"name"`
	Log10 *float64 `json:"log10"`
}

// A Bracket is lower and upper bounds on the robust accuracy on N images, at each of several budgets.
type Bracket struct {
	Norm     attacks.Norm `json:"norm"`
	Split    string       `json:"split"` // "test", or "train" if there are no test images
	N        int          `json:"n"`
	Accuracy float64      `json:"accuracy"`          // at ε = 0
	Methods  []string     `json:"methods,omitempty"` // of which each image takes the best certificate: lipschitz, ibp, crown and complete
	Points   []Point      `json:"points"`            // by rising ε, which spans many powers of ten
}

// A Point says that the robust accuracy at Eps lies between Certified and Attacked.
type Point struct {
	Eps       float64 `json:"eps"` // in pixel units, above zero
	Certified float64 `json:"certified"`
	Attacked  float64 `json:"attacked"` // the clean accuracy, where no attack was made
}

// A Note qualifies the numbers, in a sentence or two of plain words.
type Note struct {
	Kind NoteKind `json:"kind"`
	Text string   `json:"text"`
}

// NoteKind sorts the notes.
type NoteKind string

// The kinds of note.
const (
	VacuousNote    NoteKind = "vacuous"    // a bound says nothing
	AssumptionNote NoteKind = "assumption" // the model is outside a theorem
	EstimateNote   NoteKind = "estimate"   // a value is not proven
	UndefinedNote  NoteKind = "undefined"  // a value is left out
)
