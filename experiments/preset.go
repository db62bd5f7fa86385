package experiments

import (
	"embed"

	"github.com/advgap/advgap/internal/inputs"
	"github.com/advgap/advgap/internal/names"
)

//go:embed presets/*.yaml
var presets embed.FS

// Presets lists the built-in studies.
func Presets() (list []string) {
	files, _ := presets.ReadDir("presets")
	for _, file := range files {
		list = append(list, inputs.Stem(file.Name()))
	}
	return list
}

// Preset returns a built-in study's YAML.
func Preset(name string) ([]byte, error) {
	name, err := names.Find("preset", name, Presets())
	if err != nil {
		return nil, err
	}
	return presets.ReadFile("presets/" + name + ".yaml")
}
