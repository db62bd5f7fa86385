package engine

import (
	"os"
	"sync"

	"github.com/advgap/advgap/internal/atomicfile"
)

// A stamp is a file's content as a job left it. While the size and the time still match, the file is not read again.
type stamp struct {
	SHA256   string `json:"sha256"`
	Bytes    int64  `json:"bytes"`
	Modified int64  `json:"modified"` // in nanoseconds since 1970
}

var stamps sync.Map // the last stamp of each path

// stampOf returns a file's stamp. known is an earlier one, or zero.
func stampOf(path string, known stamp) (stamp, error) {
	info, err := os.Stat(path)
	if err != nil {
		return stamp{}, err
	}
	last, _ := stamps.LoadOrStore(path, known)
	for _, s := range []stamp{known, last.(stamp)} {
		if s.Bytes == info.Size() && s.Modified == info.ModTime().UnixNano() {
			return s, nil
		}
	}
	sum, err := atomicfile.Digest(path)
	now := stamp{sum, info.Size(), info.ModTime().UnixNano()}
	if err == nil {
		stamps.Store(path, now)
	}
	return now, err
}
