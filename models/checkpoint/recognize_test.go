package checkpoint_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/data"
	"github.com/advgap/advgap/internal/importer"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/testkit/parity"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/torch"
)

// twins maps a network to all that have its keys and shapes, where there are several.
var twins = func() map[string][]string {
	all := map[string][]string{}
	for _, group := range [][]string{
		{"alexnet", "alexnet-nolrn"}, {"preactresnet18-kuangliu", "preactresnet18-robustbench"}, {"resnet18-huyvnphan", "resnet18-nopool"},
	} {
		for _, name := range group {
			all[name] = group
		}
	}
	return all
}()

var raw = importer.Options{Normalization: "none"}

func build(t *testing.T, s *torch.Session, spec models.Spec, channels, side, classes int) *models.Model {
	a, err := spec.Build(data.Shape{Channels: channels, Height: side, Width: side}, classes)
	testkit.OK(t, err)
	return parity.Fill(s, a, models.Normalization{})
}

func TestEveryNetworkIsRecognised(t *testing.T) {
	parity.Each(t, func(t *testing.T, s *torch.Session, c parity.Case) {
		want, options := build(t, s, models.Spec{Arch: c.Arch, Width: c.Width}, 3, 32, 7), raw
		path := foreign(t, want.Weights)
		if group := twins[c.Arch]; group != nil {
			refuseImport(t, s, path, options, "2 different networks ("+strings.Join(group, ", ")+")", "`arch`")
			options.Arch = c.Arch
		}
		if want.Architecture.Constrained() {
			refuseImport(t, s, path, options)
			options.Arch = c.Arch
			refuseImport(t, s, path, options, "FILE.yaml")
			return
		}
		imported := mustImport(t, s, path, options)
		same(t, imported.Model, want)
		if !strings.Contains(imported.Notes[0], "took 3×32×32") {
			t.Fatalf("the size was assumed in silence: %q", imported.Notes)
		}
	})
}

func TestOtherSizesAreRecognised(t *testing.T) {
	no := new(false)
	for _, c := range []struct {
		spec                    models.Spec
		channels, side, classes int
		given                   bool // whether the size has to be
	}{
		{models.Spec{Arch: "vgg11", Channels: []int{3, 5, 7, 2, 4}}, 1, 32, 100, false},
		{models.Spec{Arch: "vgg13", Width: 0.05, BatchNorm: no}, 3, 64, 200, false},
		{models.Spec{Arch: "vgg11-chenyaofo", Width: 0.05, Hidden: []int{100, 60}}, 4, 32, 2, false},
		{models.Spec{Arch: "resnet20", Channels: []int{3, 7, 9}}, 1, 28, 10, false},
		{models.Spec{Arch: "resnet18", Width: 0.1, Bias: new(true)}, 3, 48, 43, true},
		{models.Spec{Arch: "resnet18-torchvision", Width: 0.05}, 3, 224, 1000, false},
		{models.Spec{Arch: "inception", Width: 0.07}, 1, 28, 10, false},
		{models.Spec{Arch: "lenet"}, 1, 28, 10, false},
		{models.Spec{Arch: "wrn-16-3", Width: 0.125}, 3, 32, 10, false},
		{models.Spec{Arch: "wrn-22-2-xiao", Width: 0.125}, 3, 32, 10, false},
		{models.Spec{Arch: "mlp", Hidden: []int{9, 9, 9, 9, 9, 9}, Bias: no}, 1, 28, 10, false},
		{models.Spec{Arch: "mlp", Hidden: []int{}}, 1, 32, 10, false},
		{models.Spec{Arch: "mlp", Hidden: []int{9}, BatchNorm: new(true)}, 2, 5, 10, true},
	} {
		t.Run(c.spec.Arch, func(t *testing.T) {
			testkit.Run(t, func(s *torch.Session) {
				want, options := build(t, s, c.spec, c.channels, c.side, c.classes), raw
				if c.given {
					options.Height, options.Width = c.side, c.side
				}
				got := mustImport(t, s, foreign(t, want.Weights), options).Model.Architecture
				if !reflect.DeepEqual(got, want.Architecture) {
					t.Fatalf("got %+v, want %+v", got, want.Architecture)
				}
			})
		})
	}
}

func TestEveryMisfitIsListed(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := build(t, s, models.Spec{Arch: "resnet20", Width: 0.25}, 3, 32, 10)
		m.Weights["layer2.1.conv2.weight"], m.Weights["temperature"] = s.Rand(5, 8, 3, 3), s.Rand(1)
		m.Weights["layer3.0.conv1.weight"] = s.Rand(16, 8, 1, 1)
		delete(m.Weights, "layer2.0.bn2.bias")
		delete(m.Weights, "layer1.2.bn1.running_var")
		for _, arch := range []string{"", "ResNet-20"} {
			refuseImport(t, s, foreign(t, m.Weights), importer.Options{Arch: arch}, "resnet20",
				"missing: layer1.2.bn1.running_var, layer2.0.bn2.bias; extra: temperature; misshapen: layer2.1.conv2.weight is [5 8 3 3], not [8 8 3 3], layer3.0.conv1.weight is [16 8 1 1], not [16 8 3 3];")
		}
	})
}

func TestWhatIsNotRecognised(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		refuseImport(t, s, "testdata/layouts/bare.pt", raw, "no built-in network", "`arch` FILE.yaml", "torch.export")
		refuseImport(t, s, "testdata/elu.pt", raw, "uses ELU")
		refuseImport(t, s, foreign(t, models.Weights{}), raw, "no built-in network")
		refuseImport(t, s, "testdata/layouts/bare.pt", importer.Options{Arch: "resnet19"}, "unknown architecture", "did you mean")
		refuseImport(t, s, "testdata/layouts/bare.pt", importer.Options{Arch: "absent.yaml"}, "absent.yaml", "no such file")
		vgg := foreign(t, build(t, s, models.Spec{Arch: "vgg11", Width: 0.05}, 1, 32, 10).Weights)
		refuseImport(t, s, vgg, importer.Options{Height: 28, Width: 28}, "28×28", "`resize` 32")
		oblong := foreign(t, models.Weights{"fc.weight": s.Rand(2, 6)})
		refuseImport(t, s, oblong, raw, "`size`")
		if got := mustImport(t, s, oblong, importer.Options{Normalization: "none", Height: 2, Width: 3}); !slices.Equal(got.Model.Architecture.Input, []int{1, 2, 3}) {
			t.Fatal(got.Model.Architecture.Input)
		}
	})
}

func TestUnusedBlockOfAWideResNet(t *testing.T) {
	testkit.Run(t, func(s *torch.Session) {
		m := build(t, s, models.Spec{Arch: "wrn-10-2", Width: 0.125}, 3, 32, 10)
		imported := mustImport(t, s, foreign(t, m.With(models.Weights{"sub_block1.layer.0.conv1.weight": s.Rand(4, 2, 3, 3)}).Weights), raw)
		if same(t, imported.Model, m); !strings.Contains(imported.Notes[0], "sub_block1") {
			t.Fatal(imported.Notes)
		}
	})
}
