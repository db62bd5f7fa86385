// Package tensorboard writes a training run's history as an event file that TensorBoard can follow.
package tensorboard

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"math"
	"math/bits"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/advgap/advgap/train"
)

// File is a name by which TensorBoard knows an event file.
const File = "events.out.tfevents.advgap"

// Write brings the file up to date. It writes in place, since a reader keeps the
// file open and reads on from where it was; the earlier records keep their lengths.
func Write(path string, history []train.Epoch) error {
	at := float64(time.Now().UnixMilli()) / 1000
	for _, e := range history {
		at -= e.Seconds
	}
	content := record(nested(event(at, 0), 3, []byte("brain.Event:2")))
	for _, e := range history {
		at += e.Seconds
		content = append(content, record(nested(event(at, e.Epoch), 5, summary(e)))...)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return cmp.Or(err, file.Truncate(int64(len(content))), file.Close())
}

// The numbers of the fields are those of TensorFlow's event.proto and summary.proto.
func event(seconds float64, step int) []byte {
	message := protowire.AppendFixed64(protowire.AppendTag(nil, 1, protowire.Fixed64Type), math.Float64bits(seconds))
	return protowire.AppendVarint(protowire.AppendTag(message, 2, protowire.VarintType), uint64(step))
}

func summary(e train.Epoch) (message []byte) {
	scalars := map[string]*float64{
		"train/loss": &e.Loss, "train/accuracy": &e.Accuracy, "train/lr": &e.LR,
		"validation/accuracy": e.ValidationAccuracy, "validation/pgd_accuracy": e.PGDAccuracy,
	}
	for key, value := range e.Measures {
		scalars["measures/"+key] = &value
	}
	for _, tag := range slices.Sorted(maps.Keys(scalars)) {
		if value := scalars[tag]; value != nil {
			scalar := protowire.AppendTag(nested(nil, 1, []byte(tag)), 2, protowire.Fixed32Type)
			message = nested(message, 1, protowire.AppendFixed32(scalar, math.Float32bits(float32(*value))))
		}
	}
	return message
}

func nested(message []byte, field protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, field, protowire.BytesType), content)
}

// record frames a message as a TFRecord: its length and itself, each with a masked checksum.
func record(message []byte) []byte {
	checked := func(content []byte) []byte {
		sum := crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli))
		return binary.LittleEndian.AppendUint32(content, bits.RotateLeft32(sum, 17)+0xa282ead8)
	}
	return append(checked(binary.LittleEndian.AppendUint64(nil, uint64(len(message)))), checked(message)...)
}
