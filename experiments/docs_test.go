package experiments_test

import (
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/advgap/advgap/experiments"
	"github.com/advgap/advgap/internal/testkit"
)

func manual(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("../docs/studies.md")
	testkit.OK(t, err)
	return string(text)
}

func TestTheManualHasEveryKey(t *testing.T) {
	headings := map[string]string{
		"Dataset": "Data sets", "ImageLimits": "Images", "Network": "Networks", "Change": "Variants", "StudyBounds": "Bounds", "StudyCertify": "Certificates",
		"train.Settings": "Recipes", "attacks.Settings": "Attacks", "EvalAttack": "Attacks",
	}
	text := manual(t)
	var check func(of reflect.Type, heading string)
	check = func(of reflect.Type, heading string) {
		for of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice {
			of = of.Elem()
		}
		if of.Kind() != reflect.Struct {
			return
		}
		if own, ok := headings[strings.TrimPrefix(of.String(), "experiments.")]; ok {
			heading = own
		}
		_, section, _ := strings.Cut(text, "# "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n#")
		for _, field := range reflect.VisibleFields(of) {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && (heading != "Variants" || len(field.Index) == 1) { // A variant's other keys are a network's.
				if !strings.Contains(section, "`"+key+"`") {
					t.Errorf("the section %s lacks the key %s", heading, key)
				}
				check(field.Type, heading)
			}
		}
	}
	check(reflect.TypeFor[experiments.Study](), "Keys")
}

func TestTheManualsStudyIsValid(t *testing.T) {
	_, err := planOf(t, regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(manual(t))[1])
	testkit.OK(t, err)
}

func TestTheManualCountsEachPresetsModels(t *testing.T) {
	for _, name := range experiments.Presets() {
		if want := trainedBy(t, name); !regexp.MustCompile(fmt.Sprintf("(?m)^\\| `%s` .*\\| %d \\|$", name, want)).MatchString(manual(t)) {
			t.Errorf("no row says that %s trains %d models", name, want)
		}
	}
}
