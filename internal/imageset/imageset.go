// Package imageset remembers images by short hashes of their pixels, so that they are known again under any name and in any format.
package imageset

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/progress"
)

const (
	hashBytes = 6          // One image in 10⁸ is then mistaken for one of a million others.
	mostKept  = 10_000_000 // A safetensors header holds 100 MB.
	batchSize = 64
)

// A Hash stands for an image, once its values are rounded to 8 bits.
type Hash [hashBytes]byte

func compare(a, b Hash) int { return slices.Compare(a[:], b[:]) }

// A Set is some hashes, in order.
type Set []Hash

// Hashes returns the hash of each image.
func Hashes(ctx context.Context, images *data.Images) (hashes []Hash, _ error) {
	bar := progress.Start(ctx, "hashing images", int64(images.Len()))
	defer bar.Finish()
	for batch, err := range images.Batches(batchSize) {
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return nil, err
		}
		for pixels := range slices.Chunk(levels(batch), images.Shape.Size()) {
			sum := sha256.Sum256(pixels)
			hashes = append(hashes, Hash(sum[:hashBytes]))
		}
		bar.Add(int64(batch.Len()))
	}
	return hashes, nil
}

func levels(batch *data.Images) []uint8 {
	if batch.Floats == nil {
		return batch.Pixels
	}
	rounded := make([]uint8, len(batch.Floats))
	for i, v := range batch.Floats {
		rounded[i] = uint8(255*v + 0.5)
	}
	return rounded
}

// Of returns the set of some images, of which any may be nil.
func Of(ctx context.Context, all ...*data.Images) (Set, error) {
	var joined []Hash
	for _, images := range all {
		if images != nil {
			hashes, err := Hashes(ctx, images)
			if err != nil {
				return nil, err
			}
			joined = append(joined, hashes...)
		}
	}
	return setOf(joined), nil
}

func setOf(hashes []Hash) Set {
	slices.SortFunc(hashes, compare)
	return slices.Compact(hashes)
}

// Has reports whether an image is in the set.
func (s Set) Has(hash Hash) bool {
	_, found := slices.BinarySearchFunc(s, hash, compare)
	return found
}

// MarshalText writes the hashes in base64. Of more than ten million it keeps the least, which are a random sample.
func (s Set) MarshalText() ([]byte, error) {
	var joined []byte
	for _, hash := range s[:min(len(s), mostKept)] {
		joined = append(joined, hash[:]...)
	}
	return base64.StdEncoding.AppendEncode(nil, joined), nil
}

// UnmarshalText reads what [Set.MarshalText] writes.
func (s *Set) UnmarshalText(text []byte) error {
	joined, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(joined)%hashBytes != 0 {
		return errors.New("the hashes of its images are damaged")
	}
	var read Set
	for hash := range slices.Chunk(joined, hashBytes) {
		read = append(read, Hash(hash))
	}
	*s = setOf(read)
	return nil
}
