package report

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	cdpnetwork "github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/advgap/advgap/internal/testkit"
	"github.com/advgap/advgap/torch"
)

const hostile = "<b>_50%&=1+1"

// inspection is what the page looks like once a browser has laid it out.
const inspection = `({
	Text: document.body.innerText,
	Markup: document.querySelectorAll("b, script, link:not([href^='data:'])").length,
	Broken: [...document.images].filter(image => image.naturalWidth < 100).length,
	Overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
	Pictures: [...document.images].map(image => image.alt),
	Links: [...document.links].map(a => a.getAttribute("href")).filter(href => href[0] != "#" || !document.getElementById(href.slice(1))),
})`

func TestPageInChromium(t *testing.T) {
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("needs chromium on the PATH")
	}
	run := planOf(t, "demo", "name='"+hostile+"'", "description='"+hostile+"'", "images={train: 100, validation: 20, report: 500}", "precision=fp32",
		"substitutes={name: '"+hostile+"', arch: mlp, hidden: [16]}", "targets={name: '"+hostile+"', arch: mlp, hidden: [8]}",
		"training={epochs: 4, batch_size: 20, lr: 0.01}", "target_training={epochs: 4, batch_size: 20, lr: 0.01}",
		"attacks.eps=25%", "beta=[inf, 0.2]", "bounds=true")
	testkit.OK(t, run.Execute(t.Context(), torch.CPU))
	_, err = Write(run.Dir)
	testkit.OK(t, err)
	alone := filepath.Join(t.TempDir(), pageFile) // as if it had been mailed
	testkit.OK(t, os.WriteFile(alone, []byte(read(t, run.Dir, pageFile)), 0o666))

	ctx, cancel := chromedp.NewExecAllocator(t.Context(), append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser),
		chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	requests := listen(ctx, t)
	for _, width := range []int64{1200, 400} {
		testkit.OK(t, chromedp.Do(ctx, chromedp.EmulateViewport(width, 800), chromedp.Navigate("file://"+alone)))
		page, err := chromedp.Run(ctx, chromedp.Evaluate[struct {
			Text                     string
			Markup, Broken, Overflow int
			Pictures, Links          []string
		}](inspection))
		testkit.OK(t, err)
		if page.Markup+page.Broken+page.Overflow != 0 {
			t.Errorf("at width %d: %d foreign elements, %d broken pictures, %d pixels of overflow", width, page.Markup, page.Broken, page.Overflow)
		}
		contains(t, page.Text, "Rate on "+hostile, "With β=0.2 on the operator's norm, Gen. Err.", "Bounds and measured gaps", "libtorch "+torch.Library().Version, "in pixel units", "hidden: [16]")
		lacks(t, page.Text, "NaN", "unfinished", "ZgotmplZ")
		contains(t, strings.Join(page.Pictures, "\n"),
			"against the regulariser", "Perturbations that transfer", "Gap against transfer", "Training", "Φ over the epochs", "Margin", "Robust accuracy")
		for _, link := range page.Links {
			_, err := os.Stat(filepath.Join(run.Dir, link))
			testkit.OK(t, err)
		}
	}
	if got := requests(); got != "file://"+alone {
		t.Errorf("the page asked for %q", got)
	}
}

// listen returns a function that lists the addresses that the page has asked for, each once.
func listen(ctx context.Context, t *testing.T) func() string {
	var lock sync.Mutex
	var addresses []string
	testkit.OK(t, chromedp.Listen(ctx, func(event any) {
		if sent, ok := event.(*cdpnetwork.EventRequestWillBeSent); ok && !strings.HasPrefix(sent.Request.URL, "data:") {
			lock.Lock()
			defer lock.Unlock()
			addresses = append(addresses, sent.Request.URL)
		}
	}))
	return func() string {
		lock.Lock()
		defer lock.Unlock()
		return strings.Join(distinct(addresses, func(address string) string { return address }), " ")
	}
}
