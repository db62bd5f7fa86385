// Package figure draws charts, heat maps and rows of images as PDF, SVG and PNG,
// at the size and in the font size of a paper's figures.
package figure

import (
	"bytes"
	"image"
	"io"
	"path/filepath"
	"slices"
	"strings"

	xdraw "golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgpdf"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
)

// Formats are the file name endings that [Figure.Save] takes.
var Formats = []string{".pdf", ".svg", ".png"}

const (
	margin      = 4                       // points
	columnWidth = 3.25*vg.Inch - 2*margin // of a paper in two columns, so that text keeps its size there
	dpi         = 300
)

// A Figure is a finished drawing.
type Figure struct {
	width, height vg.Length
	draw          func(draw.Canvas)
}

// CheckName refuses a file name that [Figure.Save] would, so that a command can
// do so before its work.
func CheckName(path string) error {
	if !slices.Contains(Formats, strings.ToLower(filepath.Ext(path))) {
		return fault.Newf("%s: a figure's name must end in .pdf, .svg or .png", path)
	}
	return nil
}

// Save writes the figure in the format that the file's name ends in.
func (f Figure) Save(path string) error {
	if err := CheckName(path); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error { return f.Encode(w, strings.ToLower(filepath.Ext(path))) })
}

// Encode writes the figure in one of the [Formats].
func (f Figure) Encode(w io.Writer, format string) (err error) {
	width, height := f.width+2*margin, f.height+2*margin
	paint := func(on vg.Canvas) {
		c := draw.NewCanvas(on, width, height)
		fill(c, white, c.Rectangle)
		f.draw(draw.Crop(c, margin, -margin, margin, -margin))
	}
	switch format {
	case ".pdf":
		pdf := vgpdf.New(width, height)
		paint(outlined{upright{pdf}})
		_, err = pdf.WriteTo(w)
	case ".png":
		png := vgimg.PngCanvas{Canvas: vgimg.NewWith(vgimg.UseWH(width, height), vgimg.UseDPI(dpi))}
		paint(outlined{png})
		_, err = png.WriteTo(w)
	default:
		svg, text := vgsvg.New(width, height), new(bytes.Buffer)
		paint(svg)
		if _, err = svg.WriteTo(text); err == nil {
			// Few machines have Liberation Sans, and Arial has the same widths.
			_, err = io.WriteString(w, strings.ReplaceAll(text.String(), `"font-family:Liberation Sans;`, `"font-family:Liberation Sans,Arial,Helvetica,sans-serif;`))
		}
	}
	return err
}

// upright mirrors images, which gonum's PDF canvas draws upside down.
type upright struct{ vg.Canvas }

func (u upright) DrawImage(r vg.Rectangle, picture image.Image) {
	b := picture.Bounds()
	mirrored := image.NewRGBA(b)
	xdraw.NearestNeighbor.Transform(mirrored, f64.Aff3{1, 0, 0, 0, -1, float64(b.Min.Y + b.Max.Y)}, picture, b, xdraw.Src, nil)
	u.Canvas.DrawImage(r, mirrored)
}
