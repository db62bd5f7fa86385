package checkpoint

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/sniff"
	"github.com/advgap/advgap/internal/tensorfile"
	"github.com/advgap/advgap/internal/torchfile"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/models/checkpoint/internal/onnx"
	"github.com/advgap/advgap/torch"
)

// A Signature says how an ONNX file's own input and output relate to the model's, for properties that are stated in
// the file's terms. The zero value is no difference.
type Signature struct {
	ChannelsLast bool    // whether the file takes an image in H, W, C order
	InputScale   float64 // what it takes for a pixel of 1; 0 means 1
	SingleOutput bool    // whether its one output, less any last sigmoid, is the second of the model's two logits
}

// Images turns the file's own inputs, in row-major order and in its units, into what the model takes.
func (o Opened) Images(inputs *torch.Tensor) *torch.Tensor {
	in, x := o.Input, inputs.Div(cmp.Or(o.Signature.InputScale, 1))
	if o.Signature.ChannelsLast {
		return x.Reshape(-1, in.Height, in.Width, in.Channels).Permute(0, 3, 1, 2)
	}
	return x.Reshape(-1, in.Channels, in.Height, in.Width)
}

func init() { register(format{matches: isONNX, files: onnxFiles, read: readONNX}) }

// isONNX goes by the first bytes, and by the name only where they are no other format's.
func isONNX(path string) bool {
	head, err := torchfile.Start(path)
	if err != nil || tensorfile.Sniff(head) || torchfile.Sniff(head) || sniff.Check(head) != nil {
		return false
	}
	return onnx.Sniff(head) || strings.EqualFold(filepath.Ext(path), ".onnx")
}

func readONNX(path string, o Options, load loader) (modelFile, error) {
	content, err := load(path)
	if err != nil {
		return modelFile{}, err
	}
	external := func(location string) ([]byte, error) {
		weights, err := besideModel(path, location)
		if err != nil {
			return nil, err
		}
		return load(weights)
	}
	file, err := onnx.Parse(content, onnx.Options{Output: o.Output, Input: o.Input, External: external})
	if err != nil {
		return modelFile{}, err
	}
	d := Description{AnySize: file.AnySize, Signature: Signature{file.ChannelsLast, file.InputScale, file.SingleOutput}}
	return programFile(path, d, &file.Program, file.Tensors, models.Normalization{Mean: file.Mean, Std: file.Std})
}

func onnxFiles(_ context.Context, path string) ([]string, error) {
	content, err := mapFile(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Munmap(content) }() // It was mapped, so this cannot fail.
	locations, err := onnx.ExternalFiles(content)
	files := append([]string{path}, locations...)
	for i := 1; err == nil && i < len(files); i++ {
		files[i], err = besideModel(path, files[i])
	}
	return files, err
}

// besideModel returns the path of a file of weights, which must lie within the model's folder once links are followed.
// A model that is itself a link, as in Hugging Face's cache, also has the folder of its target.
func besideModel(model, location string) (string, error) {
	outside := fmt.Errorf("its weights are in %.120q, which is outside its folder; save them beside it", location)
	if !filepath.IsLocal(location) {
		return "", outside
	}
	folder, err := resolved(filepath.Dir(model))
	target, targetErr := resolved(model)
	if err := cmp.Or(err, targetErr); err != nil {
		return "", err
	}
	folders := []string{folder, filepath.Dir(target)}
	for _, folder := range folders {
		path, err := resolved(filepath.Join(folder, location))
		if err != nil {
			continue
		}
		within := func(folder string) bool {
			relative, err := filepath.Rel(folder, path)
			return err == nil && filepath.IsLocal(relative)
		}
		if !slices.ContainsFunc(folders, within) {
			return "", outside
		}
		head, err := torchfile.Start(path)
		if err == nil && len(head) == 0 {
			err = sniff.Check(head)
		}
		return path, fault.In(path, err)
	}
	return "", fmt.Errorf("its weights are in %.120q, which is missing; keep that file in the model's folder", location)
}

func resolved(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}
