package pickle

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
)

// The opcodes that need more than skipping. Python's pickletools describes them all.
const (
	opStop, opFrame, opByte               = '.', 0x95, 'K'
	opGlobal, opStackGlobal, opPersistent = 'c', 0x93, 'Q'
	opReduce, opNew, opNewEx, opBuild     = 'R', 0x81, 0x92, 'b'
	opInstance, opObject                  = 'i', 'o'
	opList, opDict, opFrozenSet           = 'l', 'd', 0x91
	opEmptyList, opEmptyDict, opEmptySet  = ']', '}', 0x8f
	opTuple, opEmptyTuple                 = 't', ')'
	opTuple1, opTuple2, opTuple3          = 0x85, 0x86, 0x87
	opLongText, opLong1, opLong4, opText  = 'L', 0x8a, 0x8b, 'V'
)

const (
	maxOpcodes = 4_000_000
	maxInteger = 4096 // bytes; gopickle takes quadratic time over an integer
)

// packers gives, for each opcode that the loader carries out, the opcode that
// packs its operands into a tuple.
var packers = [256]byte{
	opEmptyList: opEmptyTuple, opEmptyDict: opEmptyTuple, opEmptySet: opEmptyTuple,
	opList: opTuple, opDict: opTuple, opFrozenSet: opTuple, opObject: opTuple,
	opPersistent: opTuple1, opNewEx: opTuple3, opInstance: opTuple3,
	opStackGlobal: opTuple2, opReduce: opTuple2, opNew: opTuple2, opBuild: opTuple2,
}

// An argument follows its opcode: some bytes, a length and that many bytes, or some lines.
type argument struct {
	known                 bool
	fixed, counted, lines int
}

var arguments = func() (table [256]argument) {
	for ops, arg := range map[string]argument{
		"(.012NQRabd}el]ost)u\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x92\x93\x94\x98": {},

		"Khq\x80": {fixed: 1}, "M": {fixed: 2}, "Jjr": {fixed: 4}, "G\x95": {fixed: 8},
		"UC\x8a\x8c": {counted: 1}, "TXB\x8b": {counted: 4}, "\x8d\x8e\x96": {counted: 8},
		"FILSVgp": {lines: 1}, "ci": {lines: 2},
	} {
		arg.known = true
		for _, op := range []byte(ops) {
			table[op] = arg
		}
	}
	return table
}()

var errCutShort = errors.New("cut short: the pickle ends too soon")

// rewrite checks every declared length, since gopickle allocates whatever is
// declared, and turns each opcode that makes an object into a request to the
// persistent-load hook, since gopickle's own objects reject much that real files hold.
func rewrite(content []byte) (program []byte, length int, err error) {
	for range maxOpcodes {
		if length == len(content) {
			return nil, 0, errCutShort
		}
		op := content[length]
		if !arguments[op].known {
			return nil, 0, fmt.Errorf("not a pickle, or a corrupt one: byte %d is no opcode", length)
		}
		size := arguments[op].size(content[length+1:])
		if size < 0 {
			return nil, 0, errCutShort
		}
		if (op == opLongText || op == opLong4) && size > maxInteger {
			return nil, 0, fmt.Errorf("the pickle has an integer past the limit of %d bytes", maxInteger)
		}
		program = emit(program, op, content[length+1:][:size])
		if length += 1 + size; op == opStop {
			return program, length, nil
		}
	}
	return nil, 0, fmt.Errorf("the pickle is past the limit of %d opcodes", maxOpcodes)
}

// size is the length of the argument that rest begins with, or -1 if rest is too short.
func (a argument) size(rest []byte) int {
	size := a.fixed + a.counted
	if size > len(rest) {
		return -1
	}
	var count [8]byte
	copy(count[:], rest[:a.counted])
	declared := binary.LittleEndian.Uint64(count[:])
	if declared > uint64(len(rest)-size) {
		return -1
	}
	for range a.lines {
		end := bytes.IndexByte(rest[size:], '\n')
		if end < 0 {
			return -1
		}
		size += end + 1
	}
	return size + int(declared)
}

func emit(program []byte, op byte, arg []byte) []byte {
	switch {
	case op == opFrame: // only a hint for buffering
		return program
	case op == opLong1 && len(arg) == 1: // Python 2's 0L, on which gopickle panics
		return append(program, opByte, 0)
	case op == opGlobal:
		program, op = pushLines(program, arg), opStackGlobal
	case op == opInstance:
		program = pushLines(append(program, opTuple), arg)
	}
	if packer := packers[op]; packer != 0 {
		return append(program, packer, opByte, op, opTuple2, opPersistent)
	}
	return append(append(program, op), arg...)
}

func pushLines(program, lines []byte) []byte {
	for line := range strings.Lines(string(lines)) {
		program = append(append(program, opText), line...)
	}
	return program
}
