//go:build browser

package cdcquery_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "a folder to save pictures of the page in")

// tab is the page in a headless browser. An exception, a breach of the page's
// policy or a request to anything but cdc-query fails the test.
type tab struct {
	*rig
	ctx context.Context
}

func (r *rig) browse() *tab {
	path, err := exec.LookPath("chromium")
	if err != nil {
		r.Fatalf("%v: install Chromium, and put it on the PATH by that name", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("hide-scrollbars", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, stop := context.WithTimeout(r.Context(), 3*time.Minute)
	ctx, quit := chromedp.NewExecAllocator(ctx, options...)
	ctx, leave := chromedp.NewContext(ctx)
	var watcher sync.WaitGroup
	r.Cleanup(func() { leave(); quit(); stop(); watcher.Wait() })

	err = chromedp.Listen(ctx, func(event any) {
		if e, ok := event.(*network.EventRequestWillBeSent); ok && !strings.HasPrefix(e.Request.URL, r.url+"/function/cdc-query/") {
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
	b := &tab{r, ctx}
	b.look("light", 1280, 860)
	b.act(chromedp.Navigate(r.url + "/function/cdc-query/ui"))
	return b
}

func (b *tab) act(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.Fatal(err)
	}
}

func (b *tab) look(scheme string, width, height int64) {
	b.act(chromedp.EmulateViewport(width, height, chromedp.EmulateScale(1.5)))
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	}))
}

// until waits for a JavaScript expression to hold.
func (b *tab) until(condition string) {
	b.Helper()
	script := fmt.Sprintf(`(async () => {
		for (const end = Date.now() + 30000; Date.now() < end; await new Promise((next) => setTimeout(next, 20))) if (%s) return "";
		return "the page says:\n" + document.body.innerText;
	})()`, condition)
	if failure := must(chromedp.Run(b.ctx, chromedp.Evaluate[string](script, chromedp.EvalAwaitPromise))); failure != "" {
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

func (b *tab) enter(selector, text string) {
	b.Helper()
	b.sees(selector, "")
	b.act(chromedp.SendKeys(chromedp.CSS(selector), text+"\r"))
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
