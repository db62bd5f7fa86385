// Package sniff recognises what a failed download leaves in place of a file.
package sniff

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
)

// Check explains content that is empty, a Git LFS pointer or a web page, and
// returns nil for anything else. The first 512 bytes are enough.
func Check(content []byte) error {
	switch kind := http.DetectContentType(bytes.TrimPrefix(content, []byte("\ufeff"))); {
	case len(content) == 0:
		return errors.New("the file is empty; download or save it again")
	case bytes.HasPrefix(content, []byte("version https://git-lfs")):
		return errors.New("this is a Git LFS pointer, not the file itself; run `git lfs pull` in its repository")
	case strings.HasPrefix(kind, "text/html"), strings.HasPrefix(kind, "text/xml"):
		return errors.New("this is an HTML page, not the file itself; download it from its direct (raw) link")
	}
	return nil
}
