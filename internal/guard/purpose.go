package guard

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/advgap/advgap/internal/atomicfile"
)

// A Purpose is why advgap writes a file that the user names.
type Purpose string

// The purposes of the flags that name an output.
const (
	Examples  Purpose = "examples"
	Images    Purpose = "images" // saved with no attack
	Figure    Purpose = "figure"
	Imported  Purpose = "imported-model"
	StateDict Purpose = "state-dict"
	Module    Purpose = "module"
	Verdict   Purpose = "verdict"
)

// listFile is the hidden list, in each folder, of the outputs that advgap has written there.
const listFile = ".advgap-outputs"

// Note records that advgap has just written the file or folder at path, if err is nil. It returns err.
func (p Purpose) Note(path string, err error) error {
	if err != nil {
		return err
	}
	// A lost note only makes the next command ask before it replaces the file.
	if list, err := os.OpenFile(listBeside(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err == nil {
		defer list.Close()
		_, _ = io.WriteString(list, p.heading(path)+digest(path)+"\n")
	}
	return nil
}

// Wrote reports whether path is as advgap wrote it for this purpose. A file that has been edited since is the user's.
func (p Purpose) Wrote(path string) bool {
	content, _ := os.ReadFile(listBeside(path))
	list, heading := "\n"+string(content), "\n"+p.heading(path)
	return strings.Contains(list, heading) && strings.Contains(list, heading+digest(path)+"\n")
}

func listBeside(path string) string {
	return filepath.Join(filepath.Dir(filepath.Clean(path)), listFile)
}

func (p Purpose) heading(path string) string { return fmt.Sprintf("%s %q ", p, filepath.Base(path)) }

// digest is a file's SHA-256, or the time at which a folder last gained or lost an entry.
func digest(path string) string {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		return fmt.Sprint(info.ModTime().UnixNano())
	} else if err != nil || !info.Mode().IsRegular() {
		return "-"
	}
	sum, _ := atomicfile.Digest(path) // A file that cannot be read matches no note.
	return cmp.Or(sum, "-")
}
