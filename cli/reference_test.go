package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/advgap/advgap/attacks"
	"github.com/advgap/advgap/bounds"
	"github.com/advgap/advgap/certify"
	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/graph"
	"github.com/advgap/advgap/internal/canon"
	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/internal/yamlx"
	"github.com/advgap/advgap/models"
	"github.com/advgap/advgap/train"
)

const (
	howToRewrite = "ADVGAP_MANUAL=write ./build.sh go test -run ReferenceTables ./cli"

	// unwritten fills the cells of a new row that only a person can write.
	unwritten = "TO WRITE"
)

// A generator makes a part of a page anew, given that part as it stands.
type generator func(old string) string

// TestReferenceTables checks each part of the manual that stands between <!-- generated: NAME --> and <!-- end -->.
// Under ADVGAP_MANUAL=write it rewrites them.
func TestReferenceTables(t *testing.T) {
	networkKeys := yamlx.Keys[experiments.Network]()
	var regularisers []string
	for _, spec := range train.Options() {
		regularisers = append(regularisers, spec.Key)
	}
	for page, parts := range map[string]map[string]generator{
		"attacks.md":  {"attacks": attackTable(t, false), "transfer attacks": attackTable(t, true)},
		"networks.md": {"layers": layerTable()},
		"studies.md": {
			"study":       keyTable(without(yamlx.Keys[experiments.Study](), regularisers), ""),
			"data set":    keyTable(yamlx.Keys[experiments.Dataset](), "eval"),
			"images":      keyTable(yamlx.Keys[experiments.ImageLimits](), ""),
			"network":     keyTable(networkKeys, "train"),
			"recipe":      keyTable(yamlx.Keys[train.Settings](), "train"),
			"attack":      keyTable(yamlx.Keys[attacks.Settings](), "eval"),
			"variant":     keyTable(without(yamlx.Keys[experiments.Variant](), networkKeys), ""),
			"bounds":      keyTable(yamlx.Keys[experiments.StudyBounds](), "bound", "attack"),
			"certificate": keyTable(yamlx.Keys[experiments.StudyCertify](), "certify"),
			"pac_bayes":   keyTable(yamlx.Keys[experiments.StudyPACBayes](), ""),
			"slurm":       keyTable(yamlx.Keys[experiments.Slurm](), ""),
		},
	} {
		t.Run(page, func(t *testing.T) { checkPage(t, filepath.Join("../docs", page), parts) })
	}
}

func checkPage(t *testing.T, path string, parts map[string]generator) {
	content, err := os.ReadFile(path)
	testkit.OK(t, err)
	text, rewrite := string(content), os.Getenv("ADVGAP_MANUAL") == "write"
	for name, generate := range parts {
		begin, end := "<!-- generated: "+name+" -->\n", "<!-- end -->\n"
		before, rest, _ := strings.Cut(text, begin)
		old, after, found := strings.Cut(rest, end)
		if !found {
			t.Fatalf("the page needs these two lines:\n%s%s", begin, end)
		}
		fresh := "\n" + strings.TrimSpace(generate(old)) + "\n\n"
		if fresh != old && !rewrite {
			was, is := strings.Split(old, "\n"), strings.Split(fresh, "\n")
			t.Errorf("the part %q differs from the code. To rewrite it, run %s\nonly on the page: %q\nonly in the code: %q", name, howToRewrite, without(was, is), without(is, was))
		}
		text = before + begin + fresh + end + after
	}
	if rewrite {
		testkit.OK(t, os.WriteFile(path, []byte(text), 0o666))
	}
	if strings.Contains(text, unwritten) {
		t.Errorf("%s has a new row; fill the cells that say %s", path, unwritten)
	}
}

// A manualTable is what the code knows: the first columns of each row.
type manualTable struct {
	headings []string
	rows     [][]string
}

// over writes the table, with any further columns of the old one. Those are written by people, and follow a row's first cell.
func (t manualTable) over(old string) string {
	if len(t.rows) == 0 {
		return ""
	}
	var moreHeadings []string
	written := map[string][]string{}
	for i, line := range regexp.MustCompile(`(?m)^\| (.*) \|$`).FindAllStringSubmatch(old, -1) {
		cells := strings.Split(line[1], " | ")
		if more := cells[min(len(t.headings), len(cells)):]; i == 0 {
			moreHeadings = more
		} else {
			written[cells[0]] = more
		}
	}
	line := func(cells ...[]string) string { return "| " + strings.Join(slices.Concat(cells...), " | ") + " |\n" }
	text := line(t.headings, moreHeadings) + strings.Repeat("|---", len(t.headings)+len(moreHeadings)) + "|\n"
	for _, row := range t.rows {
		more, known := written[row[0]]
		if !known {
			more = slices.Repeat([]string{unwritten}, len(moreHeadings))
		}
		text += line(row, more)
	}
	return text + "\n"
}

func TestATableKeepsWhatPeopleWrote(t *testing.T) {
	old := "| Key | Size | Meaning |\n|---|---|---|\n| gone | 1 | Old |\n| kept | 2 | Written |\n"
	want := "| Key | Size | Meaning |\n|---|---|---|\n| new | 3 | " + unwritten + " |\n| kept | 4 | Written |\n\n"
	if got := (manualTable{[]string{"Key", "Size"}, [][]string{{"new", "3"}, {"kept", "4"}}}).over(old); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

// keyTable gives each key a row, but only names those that are flags of the command. unlike lists keys whose flag means something else.
func keyTable(keys []string, command string, unlike ...string) generator {
	var flagKeys []string
	if command != "" {
		for _, flag := range newApp().Command(command).Flags {
			flagKeys = append(flagKeys, strings.ReplaceAll(flag.Names()[0], "-", "_"))
		}
	}
	ownKeys := without(keys, without(flagKeys, unlike))
	own := manualTable{headings: []string{"Key"}}
	for _, key := range ownKeys {
		own.rows = append(own.rows, []string{asCode(key)})
	}
	return func(old string) string {
		text := own.over(old)
		if asFlags := without(keys, ownKeys); len(asFlags) > 0 {
			text += fmt.Sprintf("These keys are flags of `%s`: %s.", command, asCode(asFlags...))
		}
		return text
	}
}

// attackTable lists the attacks that combine with each other, or else the rest.
func attackTable(t *testing.T, combining bool) generator {
	all := manualTable{headings: []string{"Name", "Defaults", "Gradients"}}
	for _, d := range attacks.Definitions() {
		settings := attacks.Settings{Name: d.Name}
		if settings.IsNone() || (d.New == nil) != combining {
			continue
		}
		if settings.Takes("eps") {
			settings.Eps = &attacks.Size{Value: 1}
		} else if settings.Takes("lambda") {
			settings.Options = settings.Options.With("lambda", 1)
		}
		settings, err := settings.Resolve()
		testkit.OK(t, err)
		text, err := json.Marshal(d.Defaults)
		testkit.OK(t, err)
		values := canon.As[map[string]any](settings.Options.With("name", ""))
		testkit.OK(t, json.Unmarshal(text, &values))
		var defaults []string
		for _, key := range yamlx.Keys[attacks.Settings]() {
			if value := values[key]; value != nil && value != "" {
				defaults = append(defaults, fmt.Sprintf("%s: %v", key, value))
			}
		}
		all.rows = append(all.rows, []string{asCode(d.Name), asCode(defaults...), fmt.Sprint(*settings.GradientCount())})
	}
	return all.over
}

// layerTable lists what an architecture file can hold, and asks each analysis whether it has a rule for it.
func layerTable() generator {
	all := manualTable{headings: []string{"Layer", "Settings", "Analyses"}}
	layers := []models.Layer{models.Sequence{}, models.Sum{{}, {}}, models.Concat{{}, {}}}
	for _, layer := range graph.Layers() {
		layers = append(layers, layer)
	}
	slices.SortFunc(layers, func(a, b models.Layer) int { return cmp.Compare(models.Kind(a), models.Kind(b)) })
	for _, layer := range layers {
		settings, usable := settingsOf(layer)
		network := models.Architecture{Input: []int{8, 2, 2}, Layers: models.Sequence{usable}}
		if _, err := usable.Output(network.Input); err != nil { // It takes a vector.
			network.Layers = models.Sequence{graph.Flatten{}, usable}
		}
		var analyses []string
		if bounds.Check(network) == nil {
			analyses = append(analyses, "bound")
		}
		if certify.Check(network) == nil {
			analyses = append(analyses, "certify")
		}
		all.rows = append(all.rows, []string{asCode(models.Kind(layer)), asCode(settings...), asCode(analyses...)})
	}
	return all.over
}

// settingsOf lists a layer's settings with their defaults. It also returns the layer with 1 for each size that has none.
func settingsOf(layer models.Layer) (settings []string, usable models.Layer) {
	filled := reflect.New(reflect.TypeOf(layer)).Elem()
	if filled.Set(reflect.ValueOf(layer)); filled.Kind() == reflect.Struct {
		for field, value := range filled.Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !value.IsZero() {
				key += fmt.Sprint(": ", value)
			} else if value.CanInt() && field.Tag.Get("read") != "natural" {
				value.SetInt(1)
			}
			settings = append(settings, key)
		}
	}
	return settings, filled.Interface().(models.Layer)
}

func asCode(words ...string) string {
	if len(words) == 0 {
		return "–"
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

func without(all, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(unwanted, s) })
}
