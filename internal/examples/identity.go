package examples

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/number"
	"github.com/advgap/advgap/internal/progress"
)

// An Identity names some labelled images by their content, whatever file holds them and in whatever order.
type Identity struct {
	Digest string `json:"digest"`
	Order  []int  `json:"order"` // their positions, in an order that all images with this digest share
}

// Identify reads every image. It rounds to 8 bits, since one file may hold as floats what another holds as bytes.
func Identify(ctx context.Context, images *data.Images) (Identity, error) {
	bar := progress.Start(ctx, "comparing the rows' clean images", int64(images.Len()))
	defer bar.Finish()
	digests := make([][sha256.Size]byte, images.Len())
	for i := range digests {
		values, err := images.At(i)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return Identity{}, err
		}
		content := binary.AppendVarint(make([]byte, 0, binary.MaxVarintLen64+len(values)), int64(images.Labels[i]))
		for _, value := range values {
			content = append(content, byte(math.Round(255*float64(value))))
		}
		digests[i] = sha256.Sum256(content)
		bar.Add(1)
	}
	order, all := number.Spread(len(digests), len(digests)), sha256.New()
	slices.SortStableFunc(order, func(a, b int) int { return bytes.Compare(digests[a][:], digests[b][:]) })
	for _, i := range order {
		all.Write(digests[i][:])
	}
	return Identity{hex.EncodeToString(all.Sum(nil)), order}, nil
}
