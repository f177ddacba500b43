//go:build browser

package cdcquery_test

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the page in")

// tab is the page in a headless browser. An exception, a breach of the page's
// policy or a request to another server fails the test.
type tab struct {
	*rig
	*proxy
	ctx context.Context
	// home is the page's address, and downloads the folder that it saves files in.
	home, downloads string
}

var quitChromium = func() {}

// chromium starts the one browser of all tests, each of which has a tab and an origin of its own.
var chromium = sync.OnceValues(func() (context.Context, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, fmt.Errorf("%w: install Chromium, and put it on the PATH by that name", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("hide-scrollbars", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, quit := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, leave := chromedp.NewContext(ctx)
	quitChromium = func() { leave(); quit() }
	return ctx, chromedp.Do(ctx, chromedp.Navigate("about:blank"))
})

func TestMain(m *testing.M) {
	m.Run()
	quitChromium()
}

// testClock makes the page's pauses short, and its deadlines pass only when a test calls expire.
const testClock = `{
	const [later, deadlines] = [setTimeout, []];
	window.setTimeout = (step, pause) => later(step, Math.min(pause, 100));
	AbortSignal.timeout = () => deadlines[deadlines.push(new AbortController()) - 1].signal;
	window.expire = () => deadlines.splice(0).forEach((deadline) => deadline.abort());
}`

// proxy stands between the browser and the rig, where a test can have it answer in the rig's place.
type proxy struct {
	forward http.Handler
	fault   atomic.Pointer[http.HandlerFunc]
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if fault := p.fault.Load(); fault != nil {
		(*fault)(w, r)
		return
	}
	p.forward.ServeHTTP(w, r)
}

func (p *proxy) fail(fault http.HandlerFunc) { p.fault.Store(&fault) }
func (p *proxy) mend()                       { p.fault.Store(nil) }

// browse opens the page at a fragment.
func (r *rig) browse(fragment string) *tab {
	forward := httputil.NewSingleHostReverseProxy(must(url.Parse(r.url)))
	forward.ErrorLog = log.New(io.Discard, "", 0) // the page gives up requests all the time
	between := &proxy{forward: forward}
	front := httptest.NewServer(between)
	r.Cleanup(front.Close)

	shared, err := chromium()
	if err != nil {
		r.Fatal(err)
	}
	downloads := r.TempDir()
	ctx, leave := chromedp.NewContext(shared)
	ctx, stop := context.WithTimeout(ctx, 3*time.Minute)
	var watcher sync.WaitGroup
	r.Cleanup(func() { leave(); stop(); watcher.Wait() })

	err = chromedp.Listen(ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(strings.TrimPrefix(e.Request.URL, "blob:"), front.URL+"/") {
			r.Errorf("the page asked for %s", e.Request.URL)
		}
	})
	if err != nil {
		r.Fatal(err)
	}
	messages := chromedp.Console(ctx)
	watcher.Go(func() {
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Type == "error" && m.Source != "network") {
				r.Errorf("the console says: %s", m)
			}
		}
	})
	b := &tab{r, between, ctx, front.URL + "/function/cdc-query/ui", downloads}
	b.look("light", 1280, 860)
	must(chromedp.Call(ctx, cdppage.AddScriptToEvaluateOnNewDocument, cdppage.AddScriptToEvaluateOnNewDocumentParams{Source: testClock}))
	must(chromedp.Call(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads}))
	must(chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	b.act(chromedp.Navigate(b.home + "/" + fragment))
	return b
}

// visit loads an address afresh, as someone does who was sent it.
func (b *tab) visit(address string) {
	b.Helper()
	b.act(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
}

// share loads the present address afresh.
func (b *tab) share() {
	b.Helper()
	b.act(chromedp.Reload())
}

func (b *tab) eval(expression string) string {
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise)))
}

func (b *tab) act(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b *tab) look(scheme string, width, height int64) {
	scale := 1.0
	if *screenshots != "" {
		scale = 1.5
	}
	b.act(chromedp.EmulateViewport(width, height, chromedp.EmulateScale(scale)))
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))
}

// until waits for a JavaScript expression to hold.
func (b *tab) until(condition string) {
	b.Helper()
	script := fmt.Sprintf(`(async () => {
		for (const end = Date.now() + 60000; Date.now() < end; await new Promise((next) => setTimeout(next, 20))) if (%s) return "";
		return "the page says:\n" + document.body.innerText;
	})()`, condition)
	if failure := b.eval(script); failure != "" {
		b.Fatalf("never true: %s\n%.3000s", condition, failure)
	}
}

// find is an expression for the first visible element that matches and has some text.
func find(selector, text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll(%q)].find((e) => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

func (b *tab) sees(selector, text string) {
	b.Helper()
	b.until(find(selector, text))
}

func (b *tab) click(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf("((e) => e && !e.click())(%s)", find(selector, text)))
}

// lists waits until the texts of all elements that match, joined by bars, are these.
func (b *tab) lists(selector, texts string) {
	b.Helper()
	b.until(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((e) => e.textContent).join("|") === %q`, selector, texts))
}

func (b *tab) counts(selector string, n int) {
	b.Helper()
	b.until(fmt.Sprintf(`document.querySelectorAll(%q).length === %d`, selector, n))
}

// fill replaces what is in a field.
func (b *tab) fill(selector, text string) {
	b.Helper()
	b.until(fmt.Sprintf(`((e) => e && (e.focus(), e.select(), document.execCommand("insertText", false, %q)))(%s)`, text, find(selector, "")))
}

func (b *tab) enter(selector, text string) {
	b.Helper()
	b.fill(selector, text)
	b.press("\r")
}

func (b *tab) press(keys string, options ...chromedp.KeyOption) {
	b.Helper()
	b.act(chromedp.KeyEvent(keys, options...))
}

// saved waits for a download, which the browser gives its name once it is whole.
func (b *tab) saved(name string) string {
	b.Helper()
	for b.ctx.Err() == nil {
		if content, _ := os.ReadFile(filepath.Join(b.downloads, name)); len(content) > 0 {
			return string(content)
		}
		time.Sleep(20 * time.Millisecond)
	}
	b.Fatalf("%s was never saved", name)
	return ""
}

// shoot saves a picture, if they are wanted.
func (b *tab) shoot(name string) {
	if *screenshots == "" {
		return
	}
	if err := os.WriteFile(filepath.Join(*screenshots, name+".png"), must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot())), 0o644); err != nil {
		b.Fatal(err)
	}
}
