package checkpoint

import (
	"archive/zip"

	"github.com/advgap/advgap/models/checkpoint/internal/torchfile"
)

// IsScript reports whether path is a TorchScript file, traced or scripted, which
// [torch.Session.LoadScript] opens. It reads only the archive's index.
func IsScript(path string) bool {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return false
	}
	defer archive.Close()
	return torchfile.IsScript(&archive.Reader)
}
