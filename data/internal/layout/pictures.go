package layout

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/picture"
	"github.com/advgap/advgap/internal/lists"
)

// pictureEndings are those of the files that are read as images.
var pictureEndings = strings.Fields(".png .jpg .jpeg .jfif .jpe .mpo .apng .webp .gif .bmp .tif .tiff .ppm .pgm .pbm .pnm")

// noImageName matches the notes, annotations, programs and models that lie among images.
var noImageName = regexp.MustCompile(`(?i)(/|/(readme|licen[cs]e)|` +
	`\.(txt|csv|tsv|jsonl?|xml|ya?ml|md|html|ini|db|log|py|ipynb|sh|pt2?|pth|safetensors|onnx|np[yz]|zip|gz|tar))$`)

// IsPictureName reports whether a name has an image file's extension.
func IsPictureName(name string) bool {
	ending := path.Ext(name)
	return slices.ContainsFunc(pictureEndings, func(known string) bool { return strings.EqualFold(known, ending) })
}

// IsPicture reports whether a file has an image file's extension.
func IsPicture(f File) bool { return IsPictureName(f.Name) }

// PicturesOf returns the image files among some.
func PicturesOf(files []File) []File { return lists.Where(files, IsPicture) }

// Skipped counts the files among an input's images that are not read, and yet may be images.
func (in *Input) Skipped() []string {
	files := slices.DeleteFunc(slices.Clone(in.Others), func(f File) bool { return IsPicture(f) || noImageName.MatchString("/"+f.Name) })
	if len(files) == 0 {
		return nil
	}
	count := fmt.Sprintf("%d files are left out, such as %s: their names are not those", len(files), files[0].Path)
	if len(files) == 1 {
		count = fmt.Sprintf("1 file is left out, %s: its name is not that", files[0].Path)
	}
	return []string{count + " of a " + picture.Kinds + " image; convert any image of another kind"}
}
