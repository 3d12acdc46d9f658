package statuspage

import (
	"context"
	"flag"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/wb-local/wb-local/internal/git/gittest"
	"github.com/wb-local/wb-local/internal/store/storetest"
)

var screenshots = flag.String("screenshots", "", "a directory for pictures of the page")

type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "" {
		t.Skip("chromium is not on PATH")
	}
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	require.NoError(b.t, chromedp.Do(b.ctx, steps...))
}

func (b browser) value(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(b.t, err)
	return value
}

func (b browser) await(selector, text string) {
	b.t.Helper()
	for b.value(`document.querySelector("`+selector+`")?.textContent.includes("`+text+`")`) != "true" {
		time.Sleep(50 * time.Millisecond)
	}
}

// look shows the page on a screen, which it must fit, and returns its background.
func (b browser) look(name string, width int64, scheme string) string {
	b.do(chromedp.EmulateViewport(width, 800, chromedp.EmulateScale(1.5)))
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(b.t, err)
	if *screenshots != "" {
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		require.NoError(b.t, err)
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, name+".png"), picture, 0o600))
	}
	require.Equal(b.t, "true", b.value("document.documentElement.scrollWidth <= innerWidth"), name)
	return b.value("getComputedStyle(document.body).backgroundColor")
}

func TestInABrowser(t *testing.T) {
	b := openBrowser(t)
	s := newScene(t, storetest.Open(t, filepath.Join(t.TempDir(), "db")))
	const passes = "ok    shop/cart      0.41s\nok    shop/catalog   1.27s\n"
	extra := map[string]gittest.Files{
		"round-prices": {"broken": "x", "output": passes + "--- FAIL: TestTotal: got 9.99, want 10.00"},
		"gift-cards":   {"hang": "x", "output": passes + "=== RUN   TestCheckoutWithAGiftCard"},
	}
	require.NoError(t, s.submit("ann", extra, "fix-login", "search-filters", "cache-images", "update-deps", "round-prices", "order-emails")(t.Context()))
	s.work("the index is read-only", map[string]string{"refunds": "Refund part of an order", "vat": "Show VAT on invoices", "stock": "Warn when stock runs low"})
	s.meanwhile(s.submit("agent-7", extra, "gift-cards", "wishlist"))
	server := httptest.NewServer(s.page)
	defer server.Close()

	b.do(chromedp.Navigate(server.URL))
	b.await("#queue .log", "TestCheckoutWithAGiftCard")
	require.Equal(t, "round-prices", b.value(`document.querySelector("tr.failed th").textContent`))
	require.Equal(t, "✕", b.value(`getComputedStyle(document.querySelector("tr.failed .cell"), "::before").content[1]`))

	// What a reader did with the keyboard outlasts an update.
	b.do(chromedp.EmulateViewport(390, 500), chromedp.Focus(chromedp.CSS("#receipts summary")), chromedp.KeyEvent(kb.Tab), chromedp.KeyEvent(kb.Enter))
	const reader = `[document.activeElement.parentElement.id, document.activeElement.parentElement.open, scrollY > 0]`
	before := b.value(reader)
	require.Regexp(t, "^receipt-.*,true,true$", before)
	s.meanwhile(s.submit("bea", extra, "faster-search"))
	b.await("#queue", "faster-search")
	b.await("#lanes", "bea")
	require.Equal(t, before, b.value(reader))

	light := b.look("phone", 390, "light")
	require.NotEqual(t, light, b.look("dark", 1280, "dark"))
	b.do(chromedp.KeyEvent(kb.Enter))
	b.value("document.activeElement.blur()")
	b.look("desktop", 1280, "light")

	server.Close()
	b.await("#connection", "not updated")
}
