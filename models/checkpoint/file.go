package checkpoint

import (
	"archive/zip"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// mapFile maps a file into memory, so that only the parts which are looked at are read.
func mapFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	return unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
}

// startsAs returns a test for files whose first bytes pass sniff.
func startsAs(sniff func(head []byte) bool) func(path string) bool {
	return func(path string) bool {
		head, err := torchfile.Head(path)
		return err == nil && sniff(head)
	}
}

// isArchive returns a test for zip files whose index passes is.
func isArchive(is func(*zip.Reader) bool) func(path string) bool {
	return func(path string) bool {
		if !startsAs(torchfile.Sniff)(path) {
			return false
		}
		archive, err := zip.OpenReader(path)
		if err != nil {
			return false
		}
		defer archive.Close()
		return is(&archive.Reader)
	}
}

// CheckShapes refuses tensors that are not the weights of a.
func CheckShapes(a models.Architecture, tensors map[string]torchfile.Tensor) error {
	shapes := map[string][]int{}
	for key, t := range tensors {
		shapes[key] = t.Shape
	}
	return a.CheckShapes(shapes)
}

// Upload copies the weights of a, which the tensors fit, to the device. Real numbers become float32, unless a program computes in float64.
func Upload(s *torch.Session, a models.Architecture, tensors map[string]torchfile.Tensor) (models.Weights, error) {
	weights := models.Weights{}
	var unusable []string
	for _, p := range a.Params() {
		t := tensors[p.Key]
		if p.Exact && !t.IsFloat() {
			weights[p.Key] = t.Raw().Upload(s)
			continue
		}
		if !t.IsFloat() {
			return nil, fmt.Errorf("tensor %s is %v; save floating-point weights, not quantised ones", p.Key, t.DType)
		}
		var w *torch.Tensor
		if p.Double {
			w = t.Raw().Upload(s).To(torch.Float64)
		} else {
			w = t.Float32(s)
		}
		s.Do(func() {
			if !p.Exact && w.IsFinite().Not().Sum().Item() > 0 || strings.HasSuffix(p.Key, ".running_var") && w.Min().Item() < 0 {
				unusable = append(unusable, p.Key)
			}
		})
		weights[p.Key] = w
	}
	if unusable != nil {
		return nil, fmt.Errorf("NaN, infinity or a negative variance in %s; if the training diverged, take an earlier checkpoint", strings.Join(unusable, ", "))
	}
	return weights, nil
}

func byKey(all []torchfile.Tensor) map[string]torchfile.Tensor {
	tensors := map[string]torchfile.Tensor{}
	for _, t := range all {
		tensors[t.Key] = t
	}
	return tensors
}
