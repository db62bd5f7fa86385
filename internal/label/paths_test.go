package label

import (
	"strings"
	"testing"
)

func TestShortenKeepsWhatTellsModelsApart(t *testing.T) {
	for paths, want := range map[string]string{
		"/runs/a/model.safetensors /runs/b/model.safetensors": "a b",
		"runs/a/model.safetensors runs/a/model.safetensors":   "a a",
		"zoo/a.safetensors zoo/old/b.safetensors":             "a old/b",
		"a.pt a.safetensors":                                  "a.pt a.safetensors",
		"a b":                                                 "a b",
	} {
		if got := strings.Join(Shorten(strings.Fields(paths)), " "); got != want {
			t.Errorf("%s gives %s, want %s", paths, got, want)
		}
	}
}
