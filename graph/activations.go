package graph

// Each is named as in libtorch and torch.nn.functional. A slope is the largest in size, rounded up.
var _ = registerActivations(
	activation{name: "relu", Traits: Traits{Slope: 1, Homogeneous: true, KeepsZero: true}},
	activation{name: "elu", Traits: Traits{Slope: 1, Smooth: true, KeepsZero: true}},
	activation{name: "tanh", Traits: Traits{Slope: 1, Smooth: true, KeepsZero: true}},
	activation{name: "silu", alias: "swish", Traits: Traits{Slope: 1.0998394, Smooth: true, KeepsZero: true}},
	activation{name: "gelu", Traits: Traits{Slope: 1.1289042, Smooth: true, KeepsZero: true}},
	activation{name: "sigmoid", Traits: Traits{Slope: 0.25, Smooth: true}},
	activation{name: "leaky_relu", Traits: Traits{Slope: 1, Homogeneous: true, KeepsZero: true}, leak: 0.01},
)
