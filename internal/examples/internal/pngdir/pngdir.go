// Package pngdir saves adversarial examples as PNG files, in class folders or as
// TransferAttack does, without rounding them out of their budget.
package pngdir

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/fault"
)

// Check reports whether images of a shape can be written to dir, which must be new or empty.
func Check(dir string, shape data.Shape) error {
	if shape.Channels != 1 && shape.Channels != 3 {
		return fault.Newf("a PNG holds 1 or 3 channels, not %d; save to an .npz file", shape.Channels)
	}
	entries, err := os.ReadDir(dir)
	switch {
	case len(entries) > 0:
		return fault.Newf("%s is not empty; name a new folder for the PNG files", dir)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return fault.In(dir, err)
}

// Write saves images of bytes as dir/CLASS/POSITION.png, all of them or none.
func Write(ctx context.Context, dir string, images *data.Images, classes []string) error {
	folders := folderNames(classes)
	return writeFolder(dir, images, func(pending string) error {
		// A class with no image keeps its folder, or a reader would shift the later labels.
		for _, folder := range folders {
			if err := os.MkdirAll(filepath.Join(pending, folder), 0o777); err != nil {
				return err
			}
		}
		return fill(ctx, images, func(i int) string {
			return filepath.Join(pending, folders[images.Labels[i]], padded(i, images.Len())+".png")
		})
	})
}

// WriteFlat saves images of bytes under their own files' names, beside TransferAttack's labels.csv. targets may be nil.
func WriteFlat(ctx context.Context, dir string, images *data.Images, targets []int) error {
	files, rows := flatNames(images), [][]string{{"filename", "label"}}
	if targets == nil {
		targets = images.Targets
	}
	for i, file := range files {
		rows = append(rows, []string{file, strconv.Itoa(images.Labels[i])})
		if strings.ContainsAny(file[:1], "=+-@") { // or a spreadsheet would run it as a formula
			rows[i+1][0] = "./" + file
		}
	}
	for i := 0; targets != nil && i < len(rows); i++ {
		cell := "targeted_label"
		if i > 0 {
			cell = strconv.Itoa(targets[i-1])
		}
		rows[i] = append(rows[i], cell)
	}
	return writeFolder(dir, images, func(pending string) error {
		var table bytes.Buffer
		return cmp.Or(csv.NewWriter(&table).WriteAll(rows), os.WriteFile(filepath.Join(pending, "labels.csv"), table.Bytes(), 0o666),
			fill(ctx, images, func(i int) string { return filepath.Join(pending, files[i]) }))
	})
}

// flatNames returns the names of the images' files as PNG files, or their positions unless each has a name of its own.
func flatNames(images *data.Images) []string {
	own, positions := make([]string, len(images.Names)), make([]string, images.Len())
	for i, name := range images.Names {
		own[i] = strings.TrimSuffix(path.Base(name), path.Ext(name)) + ".png"
	}
	if len(slices.Compact(slices.Sorted(slices.Values(own)))) == images.Len() {
		return own
	}
	for i := range positions {
		positions[i] = padded(i, images.Len()) + ".png"
	}
	return positions
}

func writeFolder(dir string, images *data.Images, write func(pending string) error) error {
	dir, err := filepath.Abs(dir)
	if err := cmp.Or(err, Check(dir, images.Shape)); err != nil {
		return err
	}
	return atomicfile.WriteFolder(dir, write)
}

func fill(ctx context.Context, images *data.Images, place func(i int) string) error {
	i := 0
	for one, err := range images.Batches(1) {
		var content bytes.Buffer
		if err = cmp.Or(ctx.Err(), err); err == nil {
			err = png.Encode(&content, picture(one.Pixels, one.Shape))
		}
		if err == nil {
			err = os.WriteFile(place(i), content.Bytes(), 0o666)
		}
		if err != nil {
			return err
		}
		i++
	}
	return nil
}

var plainName = regexp.MustCompile(`^\w[\w -]{0,99}$`)

// folderNames returns names whose alphabetical order is that of the labels: the
// classes' own if they will do, and otherwise numbers.
func folderNames(classes []string) []string {
	numbers, plain := make([]string, len(classes)), true
	for i, name := range classes {
		numbers[i] = padded(i, len(classes))
		plain = plain && plainName.MatchString(name) && (i == 0 || classes[i-1] < name)
	}
	if plain {
		return classes
	}
	return numbers
}

// padded writes i, which is below n, with enough zeros to sort as a number does.
func padded(i, n int) string { return fmt.Sprintf("%0*d", len(strconv.Itoa(n-1)), i) }

func picture(pixels []uint8, shape data.Shape) image.Image {
	bounds, plane := image.Rect(0, 0, shape.Width, shape.Height), shape.Width*shape.Height
	if shape.Channels == 1 {
		return &image.Gray{Pix: pixels, Stride: shape.Width, Rect: bounds}
	}
	rgb := image.NewRGBA(bounds)
	for i := range plane {
		rgb.SetRGBA(i%shape.Width, i/shape.Width, color.RGBA{pixels[i], pixels[plane+i], pixels[2*plane+i], 255})
	}
	return rgb
}
