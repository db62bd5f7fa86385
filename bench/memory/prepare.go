package main

import (
	"archive/zip"
	"cmp"
	"fmt"
	"image"
	"image/jpeg"
	"io"
	"iter"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/advgap/advgap/internal/atomicfile"
	"github.com/advgap/advgap/internal/datasets"
	"github.com/advgap/advgap/internal/npz"
)

const (
	arrayImages  = 300_000
	photosAClass = 50
)

// prepare makes the data sets and two tiny models, unless an earlier run has.
func prepare(program string) error {
	const network = "input: [3, %d, %[1]d]\nlayers:\n  - conv: {name: conv, out: 8, kernel: %d, stride: %[2]d}\n  - relu\n  - flatten\n  - linear: {name: fc, out: %d}\n"
	err := cmp.Or(
		writeArrays("stored.npz", zip.Store, arrayImages, 10),
		writeArrays("compressed.npz", zip.Deflate, arrayImages, 10),
		writeArrays("classes.npz", zip.Store, 2*len(datasets.ImageNet), len(datasets.ImageNet)),
		once("val", atomicfile.WriteFolder, writePhotos),
		os.WriteFile("small.yaml", fmt.Appendf(nil, network, 32, 8, 10), 0o666),
		os.WriteFile("large.yaml", fmt.Appendf(nil, network, 224, 32, len(datasets.ImageNet)), 0o666))
	for _, command := range []string{"small.yaml --data stored.npz --out small", "large.yaml --data classes.npz --resize 224 --out large"} {
		if err == nil {
			_, _, err = run(program, "train --epochs 1 --limit 128 --arch "+command)
		}
	}
	return err
}

// once writes a file or a folder that is not there yet.
func once[F any](path string, write func(string, F) error, fill F) error {
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return write(path, fill)
}

// writeArrays writes images of noise as generated CIFAR images are published.
func writeArrays(path string, method uint16, n, classes int) error {
	labels, random := make([]int64, n), rand.NewChaCha8([32]byte{})
	for i := range labels {
		labels[i] = int64(i % classes)
	}
	var images iter.Seq2[[]uint8, error] = func(yield func([]uint8, error) bool) {
		pixels := make([]uint8, 32*32*3)
		for range n {
			_, err := random.Read(pixels)
			for i := range pixels {
				pixels[i] &= 0xf8 // so that there is something to compress
			}
			if !yield(pixels, err) {
				return
			}
		}
	}
	return once(path, atomicfile.Write, func(w io.Writer) error {
		archive := zip.NewWriter(w)
		for _, a := range []npz.Array{{Name: "image", Shape: []int{n, 32, 32, 3}, Values: images}, {Name: "label", Shape: []int{n}, Values: labels}} {
			member, err := archive.CreateHeader(&zip.FileHeader{Name: a.Name + ".npy", Method: method})
			if err == nil {
				err = a.WriteNPY(member)
			}
			if err != nil {
				return err
			}
		}
		return archive.Close()
	})
}

// writePhotos lays out files as ImageNet's validation set does. To save the disk, all classes link to the first one's.
func writePhotos(dir string) error {
	name := func(class string, i int) string {
		return filepath.Join(dir, class, fmt.Sprintf("%s_%d.JPEG", class, i))
	}
	for c, class := range datasets.ImageNet {
		err := os.MkdirAll(filepath.Join(dir, class), 0o777)
		for i := 0; i < photosAClass && err == nil; i++ {
			if c > 0 {
				err = os.Link(name(datasets.ImageNet[0], i), name(class, i))
			} else {
				err = atomicfile.Write(name(class, i), func(w io.Writer) error { return jpeg.Encode(w, photo(i), &jpeg.Options{Quality: 95}) })
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// photo returns waves with some grain, which take as many bytes as ImageNet's photographs do.
func photo(seed int) image.Image {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	picture := image.NewRGBA(image.Rect(0, 0, 400+random.IntN(200), 300+random.IntN(200)))
	for i := range picture.Pix {
		x, y := float64(i%picture.Stride/4), float64(i/picture.Stride)
		if picture.Pix[i] = 255; i%4 < 3 {
			picture.Pix[i] = uint8(110 + 90*math.Sin(x/float64(20+i%4))*math.Cos(y/31) + 35*random.Float64())
		}
	}
	return picture
}
