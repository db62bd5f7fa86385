package figure

import (
	"bytes"
	"encoding/xml"
	"errors"
	"image"
	"image/png"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot"

	"github.com/advgap/advgap/internal/testkit"
)

const hostile = `<b>_50%&=1+1`

func samples() map[string]Figure {
	return map[string]Figure{
		"curve": AgainstEps("Accuracy", "linf",
			Series{Name: hostile, Points: []Point{{X: 0.03, Y: 0.2}, {X: 0, Y: 0.9}, {X: 0.01, Y: 0.6, Low: 0.55, High: 0.65}}},
			Series{Name: "β=1\x00", Points: []Point{{X: 0, Y: 0.8}, {X: 0.01, Y: math.NaN()}, {X: 0.03, Y: 0.5}}}),
		"bracket": Chart(AccuracyBounds(hostile, "l2", "test", []Budget{
			{Eps: 1e-6, Certified: 0.8, Attacked: 0.8}, {Eps: 1e-3, Certified: 0.1, Attacked: 0.8}, {Eps: 0.5, Attacked: 0.3},
		})),
		"heat": HeatMap(Matrix{
			Title: "Transfer rate", RowLabel: "From", ColumnLabel: "To", Rows: []string{"a", hostile}, Columns: []string{"a", strings.Repeat("long ", 40)},
			Values: [][]*float64{{new(1.0), new(0.25)}, {nil, new(0.0)}},
		}),
		"gallery": Gallery([]string{"image"}, []Strip{{hostile, []image.Image{image.NewGray(image.Rect(0, 0, 4, 4))}}}),
	}
}

// svgText returns each piece of text in a well-formed SVG.
func svgText(t *testing.T, svg []byte) (pieces []string) {
	for decoder := xml.NewDecoder(bytes.NewReader(svg)); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return pieces
		}
		testkit.OK(t, err)
		if text, ok := token.(xml.CharData); ok {
			pieces = append(pieces, string(text))
		}
	}
}

func TestEveryFigureInEveryFormat(t *testing.T) {
	dir := t.TempDir()
	for name, figure := range samples() {
		saved := func(format string) []byte {
			path := filepath.Join(dir, name+format)
			testkit.OK(t, figure.Save(path))
			content, err := os.ReadFile(path)
			testkit.OK(t, err)
			return content
		}
		_, err := png.Decode(bytes.NewReader(saved(".PNG")))
		testkit.OK(t, err)
		if !bytes.HasPrefix(saved(".pdf"), []byte("%PDF")) {
			t.Errorf("%s is no PDF", name)
		}
		if !slices.Contains(svgText(t, saved(".svg")), hostile) {
			t.Errorf("%s does not keep a name as text", name)
		}
	}
	testkit.Refused(t, samples()["heat"].Save(filepath.Join(dir, "heat.jpg")), "heat.jpg", ".png")
}

func TestPicturesInPDFAreUpright(t *testing.T) {
	if _, err := exec.LookPath("pdftoppm"); err != nil {
		t.Skip("needs pdftoppm on the PATH")
	}
	darkAbove := &image.Gray{Pix: []uint8{0, 0, 200, 200}, Stride: 2, Rect: image.Rect(0, 0, 2, 2)}
	path := filepath.Join(t.TempDir(), "gallery.pdf")
	testkit.OK(t, Gallery([]string{""}, []Strip{{"", []image.Image{darkAbove}}}).Save(path))
	rendered, err := exec.Command("pdftoppm", "-png", "-r", "30", path).Output()
	testkit.OK(t, err)
	page, err := png.Decode(bytes.NewReader(rendered))
	testkit.OK(t, err)
	size := page.Bounds().Size()
	above, _, _, _ := page.At(size.X/2, size.Y/4).RGBA()
	if below, _, _, _ := page.At(size.X/2, 3*size.Y/4).RGBA(); above>>8 > 2 || below>>8 < 198 || below>>8 > 202 {
		t.Errorf("got %d above %d", above>>8, below>>8)
	}
}

func TestBracketClaimsNothingBetweenBudgets(t *testing.T) {
	band := AccuracyBounds("", "l2", "test", []Budget{{Eps: 1, Certified: 0.5, Attacked: 0.9}, {Eps: 2, Certified: 0.1, Attacked: 0.3}}).Series[0]
	if want := []Point{{1, 0.5, 0.5, 0.9}, {1, 0.1, 0.1, 0.9}, {2, 0.1, 0.1, 0.9}, {2, 0.1, 0.1, 0.3}}; !slices.Equal(band.Points, want) {
		t.Errorf("got %v, want %v", band.Points, want)
	}
}

func TestFontHasTheSymbols(t *testing.T) {
	face := plot.DefaultTextHandler.Cache().Lookup(lettering(normal, 0, 0).Font, normal)
	for _, r := range "βεγΦ∞→²…–" {
		if glyph, _ := face.Face.GlyphIndex(nil, r); glyph == 0 {
			t.Errorf("no glyph for %c", r)
		}
	}
}

func TestLongTickLabelsStandApart(t *testing.T) {
	panel := Panel{Series: []Series{{Points: []Point{{X: -0.0005}, {X: 0.0065}}}}}
	var labels []string
	for _, tick := range panel.plot(nil, 120, 100).X.Tick.Marker.Ticks(0, 0) {
		labels = append(labels, tick.Label)
	}
	if want := []string{"-0.002", "", "0.002", "", "0.006", ""}; !slices.Equal(labels, want) {
		t.Errorf("got %q, want %q", labels, want)
	}
}

func TestTicks(t *testing.T) {
	for _, c := range []struct {
		axis   Axis
		values []float64
		want   string
	}{
		{Axis{Include: []float64{0}}, []float64{0.12, 0.3}, "0.00 0.05 0.10 0.15 0.20 0.25 0.30"},
		{Axis{}, []float64{-0.01, 0.9}, "-0.2 0.0 0.2 0.4 0.6 0.8 1.0"},
		{Axis{Whole: true}, []float64{1, 2}, "1 2"},
		{Axis{Whole: true}, []float64{3}, "3 4"},
		{Axis{Log: true}, []float64{0.002, 3}, "0.001 0.01 0.1 1 10"},
		{Axis{}, nil, "0.0 0.2 0.4 0.6 0.8 1.0"},
	} {
		var labels []string
		axis := plot.New().X
		c.axis.set(&axis, c.values, columnWidth)
		for _, tick := range axis.Tick.Marker.Ticks(0, 0) {
			labels = append(labels, tick.Label)
		}
		if got := strings.Join(labels, " "); got != c.want {
			t.Errorf("%v: got %s, want %s", c.values, got, c.want)
		}
	}
}

func TestShortenedLabelsStillDiffer(t *testing.T) {
	labels := []string{"weight decay 0, dropout 0", "weight decay 0.01, dropout 0", "weight decay 0.001, dropout 0"}
	if lines := fitAll(labels, normal, 40); len(slices.Compact(slices.Sorted(slices.Values(lines)))) != 3 {
		t.Errorf("got %q", lines)
	}
}

func TestASeriesKeepsItsColourBesideAnEmptyOne(t *testing.T) {
	drawn := func(series ...Series) string {
		var svg strings.Builder
		testkit.OK(t, AgainstEps("Rate", "l2", series...).Encode(&svg, ".svg"))
		return svg.String()
	}
	line := Series{Name: "second", Points: []Point{{X: 1, Y: 0.1}, {X: 2, Y: 0.5}}}
	if got := drawn(Series{Name: "absent"}, line); strings.Contains(got, "absent") || got == drawn(line) {
		t.Error("an empty series must take its style, and no place in the legend")
	}
}
