package models

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/advgap/advgap/internal/fault"
	"github.com/advgap/advgap/internal/names"
)

// catalog holds the built-in networks. Adding one is a line here and its
// function. A suffix names the repository whose variant it is.
var catalog = func() map[string]func(*builder) Sequence {
	networks := map[string]func(*builder) Sequence{
		"alexnet":                    alexNet(true),
		"alexnet-nolrn":              alexNet(false),
		"inception":                  inception,
		"lenet":                      leNet,
		"lip-conv":                   lipConv,
		"lip-mlp":                    lipMLP,
		"mlp":                        mlp,
		"preactresnet18":             preActResNet18(true, false),
		"preactresnet18-kuangliu":    preActResNet18(false, false),
		"preactresnet18-robustbench": preActResNet18(false, true),
		"resnet18":                   resNet18.declare,
		"resnet18-huyvnphan":         torchvisionResNet18(3, true).declare,
		"resnet18-nopool":            torchvisionResNet18(3, false).declare,
		"resnet18-xiao":              xiaoResNet(false, 2, 2, 2).declare,
		"resnet34-xiao":              xiaoResNet(false, 3, 4, 6).declare,
		"resnet50-xiao":              xiaoResNet(true, 3, 4, 6).declare,
		"resnet101-xiao":             xiaoResNet(true, 3, 4, 23).declare,
		"resnet152-xiao":             xiaoResNet(true, 3, 8, 36).declare,
		"wong-kolter":                wongKolter,
		"vgg-neyshabur":              neyshaburVGG,
		"preactresnet18-deepmind":    deepMindPreAct(2, 2, 2, 2),
		"preactresnet34-deepmind":    deepMindPreAct(3, 4, 6, 3),
	}
	for origin, declare := range wideResNets {
		networks["wrn-28-10"+origin] = declare(28, 10)
	}
	for depth, blocks := range map[int][]int{18: {2, 2, 2, 2}, 34: {3, 4, 6, 3}, 50: {3, 4, 6, 3}, 101: {3, 4, 23, 3}, 152: {3, 8, 36, 3}} {
		r := torchvisionResNet18(7, true)
		r.blocks, r.bottleneck = blocks, depth >= 50
		networks[fmt.Sprint("resnet", depth, "-torchvision")] = r.declare
	}
	for _, depth := range []int{20, 32, 44, 56} {
		networks[fmt.Sprint("resnet", depth)] = cifarResNet(depth, "", "linear").declare
		networks[fmt.Sprint("resnet", depth, "-chenyaofo")] = cifarResNet(depth, "downsample", "fc").declare
	}
	for name, convs := range map[string][]int{
		"vgg11": {1, 1, 2, 2, 2}, "vgg13": {2, 2, 2, 2, 2}, "vgg16": {2, 2, 3, 3, 3}, "vgg19": {2, 2, 4, 4, 4},
	} {
		networks[name] = vgg(convs, linearHead("classifier"))
		networks[name+"-xiao"] = vgg(convs, linearHead("linear"))
		networks[name+"-chenyaofo"] = vgg(convs, deepHead(512))
		networks[name+"-huyvnphan"] = vgg(convs, deepHead(4096))
	}
	return networks
}()

// Names lists the built-in networks. wrn-28-10 stands for wrn-D-K at any depth
// D = 6n + 4 and widening K.
func Names() []string { return slices.Sorted(maps.Keys(catalog)) }

var wideName = regexp.MustCompile(`^(?:wrn|wide[-_ ]?resnet)[-_ ]?(\d{1,9})[-_ ](\d{1,9})[-_ ]?(xiao|deepmind)?$`)

// wideResNets holds the variants of wrn-D-K, by their suffix.
var wideResNets = map[string]func(depth, widen int) func(*builder) Sequence{
	"":          func(depth, widen int) func(*builder) Sequence { return wideResNet(depth, widen, false) },
	"-xiao":     func(depth, widen int) func(*builder) Sequence { return wideResNet(depth, widen, true) },
	"-deepmind": deepMindWide,
}

// lookUp returns a network's canonical name and the function that builds its layers.
func lookUp(typed string) (name string, declare func(*builder) Sequence, err error) {
	parts := wideName.FindStringSubmatch(strings.ToLower(typed))
	if parts == nil {
		name, err = names.Find("architecture", typed, Names())
		return name, catalog[name], err
	}
	depth, _ := strconv.Atoi(parts[1])
	widen, _ := strconv.Atoi(parts[2])
	if depth%6 != 4 || depth < 10 || depth > 202 || widen < 1 || widen > 64 {
		return "", nil, fault.Newf("%s: wrn-D-K needs a depth D of 10, 16, 22, … up to 202, and a widening K from 1 to 64", typed)
	}
	origin := strings.TrimSuffix("-"+parts[3], "-")
	return fmt.Sprintf("wrn-%d-%d%s", depth, widen, origin), wideResNets[origin](depth, widen), nil
}
