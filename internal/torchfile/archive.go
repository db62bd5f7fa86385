// Package torchfile reads and writes the files of torch.save. Reading runs
// nothing, and takes memory in proportion to the file's length.
package torchfile

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/big"
	"path"
	"slices"
	"strings"

	"github.com/advgap/advgap/internal/pickle"
)

const legacyMagic = "119547037146038801333356"

// allowance is the most bytes that a file may unpack to, through compression or
// through tensors that share or repeat their storage.
func allowance(content []byte) int { return 16*len(content) + 1<<20 }

// errScript is the answer to a TorchScript archive.
var errScript = errors.New("this is TorchScript, a program rather than a state dict; it needs no import: give it as MODEL to advgap eval or advgap transfer")

// Sniff reports whether content begins as torch.save's files do.
func Sniff(content []byte) bool {
	return isZip(content) || len(content) > 2 && content[0] == 0x80 && content[1] <= 5 && slices.Contains([]byte("\x8a\x95}c"), content[2])
}

func isZip(content []byte) bool { return bytes.HasPrefix(content, []byte("PK\x03\x04")) }

// IsScript reports whether an archive was written by torch.jit.save.
func IsScript(archive *zip.Reader) bool { return hasRecord(archive, "constants.pkl") }

func hasRecord(archive *zip.Reader, name string) bool {
	return slices.ContainsFunc(archive.File, func(f *zip.File) bool { return recordName(f) == name })
}

// recordName drops the one folder that holds all of an archive's records.
func recordName(f *zip.File) string {
	_, name, _ := strings.Cut(f.Name, "/")
	return name
}

// Parse returns the state dicts in a file, zip or legacy. They share content's memory.
func Parse(content []byte) ([]StateDict, error) {
	load := loadLegacy
	if isZip(content) {
		load = loadZip
	}
	root, err := load(content, storages{})
	if err != nil {
		return nil, err
	}
	return findStateDicts(root, allowance(content))
}

func loadZip(content []byte, all storages) (any, error) {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, errors.New("cut short or corrupt: the archive lacks its index; download or save it again")
	}
	if IsScript(archive) {
		return nil, errScript
	}
	if !hasRecord(archive, "data.pkl") {
		return nil, explainForeign(archive)
	}
	records, err := readRecords(archive, content)
	switch {
	case err != nil:
		return nil, err
	case string(records["byteorder"]) == "big":
		return nil, errors.New("it was saved on a big-endian machine; load and save it once on a little-endian one")
	}
	root, _, err := pickle.Load(records["data.pkl"], all.resolve)
	if err != nil {
		return nil, err
	}
	for key, s := range all {
		if s.bytes = records["data/"+key]; len(s.bytes) < s.size {
			return nil, fmt.Errorf("corrupt: storage %.40q declares %d bytes and holds %d", key, s.size, len(s.bytes))
		}
	}
	return root, nil
}

// Records returns the members of one of PyTorch's archives, by their names below its one folder. They share content's memory.
func Records(content []byte) (map[string][]byte, error) {
	archive, err := zip.NewReader(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	return readRecords(archive, content)
}

// IsExported reports whether an archive is one of torch.export.
func IsExported(archive *zip.Reader) bool { return hasRecord(archive, "archive_format") }

func readRecords(archive *zip.Reader, content []byte) (map[string][]byte, error) {
	records, left := map[string][]byte{}, uint64(allowance(content))
	for _, f := range archive.File {
		if f.UncompressedSize64 > left {
			return nil, errors.New("the archive unpacks past the limit of 16 times its size; save it again with torch.save")
		}
		left -= f.UncompressedSize64
		record, err := readRecord(f, content)
		if err != nil {
			return nil, fmt.Errorf("corrupt: record %.40q: %w; download or save it again", path.Base(f.Name), err)
		}
		records[recordName(f)] = record
	}
	return records, nil
}

func readRecord(f *zip.File, content []byte) (record []byte, err error) {
	if f.Method != zip.Store {
		r, err := f.Open()
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	}
	start, err := f.DataOffset()
	if err != nil {
		return nil, err
	}
	if start < 0 || start > int64(len(content))-int64(f.UncompressedSize64) {
		return nil, io.ErrUnexpectedEOF
	}
	record = content[start:][:f.UncompressedSize64]
	if f.CRC32 != 0 && f.CRC32 != crc32.ChecksumIEEE(record) { // torch.save can be told to write none
		return nil, zip.ErrChecksum
	}
	return record, nil
}

var errCutShort = errors.New("cut short: the file ends inside its tensors; download or save it again")

// loadLegacy reads the format of PyTorch before 1.6: five pickles, then each
// storage as its number of elements and its bytes.
func loadLegacy(content []byte, all storages) (any, error) {
	var magic, version, system, root, keys any
	for _, part := range []*any{&magic, &version, &system, &root, &keys} {
		value, length, err := pickle.Load(content, all.resolve)
		if number, ok := value.(*big.Int); part == &magic && (!ok || number.String() != legacyMagic) {
			return nil, errors.New("not a file of torch.save, or one cut short; write it with torch.save(model.state_dict(), FILE)")
		} else if err != nil {
			return nil, err
		}
		*part, content = value, content[length:]
	}
	for _, key := range pickle.Items(keys) {
		name, _ := key.(string)
		s := all[name]
		switch {
		case s == nil:
			return nil, errors.New("corrupt: it lists a storage that no tensor declares")
		case len(content)-8 < s.size:
			return nil, errCutShort
		case binary.LittleEndian.Uint64(content) != uint64(s.size/s.width):
			return nil, fmt.Errorf("corrupt: storage %.40q has two different lengths", name)
		}
		s.bytes, content = content[8:][:s.size], content[8+s.size:]
	}
	return root, nil
}
