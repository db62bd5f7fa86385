package experiments

import (
	"encoding/json"

	"github.com/advgap/advgap/models/checkpoint"
)

// provenance is what bounds need of how a model was made. It is zero for an imported one.
type provenance struct {
	InitialDigest string   `json:"initial_sha256"`
	Images        int      `json:"images"`
	ImageSums     []string `json:"image_sums"` // of a few training images
	Epoch         int      `json:"epoch"`
	Objective     float64  `json:"objective"` // of a posterior, in its last epoch
	Trained       struct {
		Images     source  `json:"images"`
		Validation *source `json:"validation"`
		Recipe     struct {
			Epochs int `json:"epochs"`
		} `json:"training"`
	} `json:"trained"`
}

func provenanceOf(path string) (p provenance, err error) {
	description, err := checkpoint.Describe(path)
	if err == nil && json.Unmarshal([]byte(canonical(description.Provenance)), &p) != nil {
		p = provenance{} // a program may save a model with any provenance
	}
	return p, err
}
