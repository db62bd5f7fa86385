// Package idx reads the arrays of bytes that MNIST is published in.
package idx

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/advgap/advgap/internal/number"
)

// Read returns the shape of an uncompressed IDX file and its values, which share content's memory.
func Read(content []byte) (shape []int, values []uint8, err error) {
	if len(content) < 4 || !bytes.HasPrefix(content, []byte{0, 0, 8}) {
		return nil, nil, errors.New("not an IDX file of bytes, or a corrupt one; download it again")
	}
	header := 4 + 4*int(content[3])
	if len(content) < header {
		return nil, nil, errors.New("cut short within its header; download it again")
	}
	values = content[header:]
	for at := 4; at < header; at += 4 {
		shape = append(shape, int(binary.BigEndian.Uint32(content[at:])))
	}
	if size := number.Volume(shape); size != float64(len(values)) {
		return nil, nil, fmt.Errorf("cut short or corrupt: it declares %.0f values and holds %d; download it again", size, len(values))
	}
	return shape, values, nil
}
