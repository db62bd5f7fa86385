package importer

import (
	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/torchfile"
)

// A Listing shows one state dict of a file.
type Listing struct {
	Key     string         `json:"key"` // for [Options]; empty if the state dict is the whole file
	Tensors []ListedTensor `json:"tensors"`
	Fits    []string       `json:"fits"` // the networks that have these keys and shapes
}

// A ListedTensor is one tensor of a [Listing].
type ListedTensor struct {
	Key   string `json:"key"`
	DType string `json:"dtype"`
	Shape []int  `json:"shape"`
}

// List shows the state dicts in a file of torch.save or safetensors.
func List(path string) (listings []Listing, err error) {
	dicts, err := torchfile.ReadStateDicts(path)
	if err != nil {
		return nil, fault.In(path, err)
	}
	const mostRecognised = 16 // it takes some milliseconds for each
	for i, dict := range dicts {
		listing := Listing{Key: dict.Key, Fits: []string{}}
		for _, t := range dict.Tensors {
			listing.Tensors = append(listing.Tensors, ListedTensor{t.Key, t.DType.String(), t.Shape})
		}
		if i < mostRecognised {
			listing.Fits = append(listing.Fits, fits(dict)...)
		}
		listings = append(listings, listing)
	}
	return listings, nil
}

func fits(dict torchfile.StateDict) []string {
	src, err := newSource(dict, "", "", nil)
	if err != nil {
		return nil
	}
	candidates, _ := src.architectures("", imageSize{})
	return namesOf(candidates)
}
