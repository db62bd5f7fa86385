package data

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/advgap/advgap/data/internal/picture"
)

// pictureEndings are those of the files that are read as images.
var pictureEndings = strings.Fields(".png .jpg .jpeg .jfif .jpe .mpo .apng .webp .gif .bmp .tif .tiff .ppm .pgm .pbm .pnm")

// noImageName matches the notes, annotations, programs and models that lie among images.
var noImageName = regexp.MustCompile(`(?i)(/|/(readme|licen[cs]e)|` +
	`\.(txt|csv|tsv|jsonl?|xml|ya?ml|md|html|ini|db|log|py|ipynb|sh|pt2?|pth|safetensors|onnx|np[yz]|zip|gz|tar))$`)

func isPictureName(name string) bool {
	ending := path.Ext(name)
	return slices.ContainsFunc(pictureEndings, func(known string) bool { return strings.EqualFold(known, ending) })
}

func isPicture(f file) bool { return isPictureName(f.name) }

func picturesOf(files []file) []file {
	return slices.DeleteFunc(slices.Clone(files), func(f file) bool { return !isPicture(f) })
}

// skipped counts the files among an input's images that are not read, and yet may be images.
func (in *input) skipped() []string {
	files := slices.DeleteFunc(slices.Clone(in.others), func(f file) bool { return isPicture(f) || noImageName.MatchString("/"+f.name) })
	if len(files) == 0 {
		return nil
	}
	count := fmt.Sprintf("%d files are left out, such as %s: their names are not those", len(files), files[0].path)
	if len(files) == 1 {
		count = fmt.Sprintf("1 file is left out, %s: its name is not that", files[0].path)
	}
	return []string{count + " of a " + picture.Kinds + " image; convert any image of another kind"}
}
