package onnx

import (
	"encoding/binary"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// These are the numbers of the fields in onnx.proto.
const (
	modelProducer, modelGraph, modelOpsets                = 2, 7, 8
	opsetDomain, opsetVersion                             = 1, 2
	graphNodes, graphInitializers                         = 1, 5
	graphInputs, graphOutputs                             = 11, 12
	nodeInputs, nodeOutputs, nodeName                     = 1, 2, 3
	nodeOperator, nodeAttributes, nodeDomain              = 4, 5, 7
	attributeName, attributeFloat, attributeInt           = 1, 2, 3
	attributeText, attributeTensor, attributeGraph        = 4, 5, 6
	attributeFloats, attributeInts                        = 7, 8
	infoName, infoType, typeTensor, typeElement           = 1, 2, 1, 1
	typeShape, shapeDims, dimValue                        = 2, 1, 1
	tensorDims, tensorType, tensorName, tensorRaw         = 1, 2, 8, 9
	tensorFloats, tensorInt32s, tensorInt64s              = 4, 5, 7
	tensorDoubles, tensorExternalData, tensorDataLocation = 10, 13, 14
	entryKey, entryValue                                  = 1, 2
)

// A message is an encoded protobuf message. It is searched and never decoded whole, so the weights are not copied,
// and a file of many empty messages takes no memory.
type message []byte

// fields yields the type and the encoded value of each field that has a number. A length is left off.
func (m message) fields(number protowire.Number) iter.Seq2[protowire.Type, []byte] {
	return func(yield func(protowire.Type, []byte) bool) {
		for rest := m; len(rest) > 0; {
			own, kind, tag := protowire.ConsumeTag(rest)
			length := protowire.ConsumeFieldValue(own, kind, rest[max(tag, 0):])
			if tag < 0 || length < 0 {
				failf("it is cut short, or is no ONNX model; download or export it again")
			}
			encoded := rest[tag:][:length]
			if rest = rest[tag+length:]; kind == protowire.BytesType {
				encoded, _ = protowire.ConsumeBytes(encoded)
			}
			if own == number && !yield(kind, encoded) {
				return
			}
		}
	}
}

// list returns the elements of a repeated field of messages or of text.
func (m message) list(number protowire.Number) (all []message) {
	for kind, encoded := range m.fields(number) {
		require(kind == protowire.BytesType, "it is damaged: a field has the wrong type")
		require(len(all) < maxEntries, "it has a list that is over the limit of %d entries", maxEntries)
		all = append(all, encoded)
	}
	return all
}

// child returns a field that is a message. Protobuf merges one that is given twice.
func (m message) child(number protowire.Number) message {
	parts := m.list(number)
	if len(parts) == 1 {
		return parts[0]
	}
	return slices.Concat(parts...)
}

func (m message) bytes(number protowire.Number) []byte { return lastOr(m.list(number), nil) }

func (m message) text(number protowire.Number) string { return string(m.bytes(number)) }

func (m message) int(number protowire.Number) int { return lastOr(m.ints(number), 0) }

// ints returns a repeated field of integers, packed or not.
func (m message) ints(number protowire.Number) []int {
	all := []int{}
	for _, encoded := range m.fields(number) {
		for len(encoded) > 0 {
			n, length := protowire.ConsumeVarint(encoded)
			require(length > 0, "it is damaged: an integer is cut short")
			all, encoded = append(all, int(n)), encoded[length:]
		}
	}
	return all
}

// reals returns the bytes of a repeated field of floats or doubles, packed or not.
func (m message) reals(number protowire.Number) (all []byte) {
	for _, encoded := range m.fields(number) {
		all = append(all, encoded...)
	}
	return all
}

// littleEndian writes the low bytes of each integer.
func littleEndian(values []int, width int) (all []byte) {
	for _, n := range values {
		all = binary.LittleEndian.AppendUint64(all, uint64(n))[:len(all)+width]
	}
	return all
}

func lastOr[T any](values []T, usual T) T {
	if len(values) == 0 {
		return usual
	}
	return values[len(values)-1]
}
