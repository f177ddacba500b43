package cdcquery

import (
	"cmp"
	"embed"
	"net/http"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/cdclake/cdclake/internal/host/httpapi"
)

const openAPIPath = "/openapi.json"

// pagePolicy lets the page load only its own files, and forbids it to turn text into markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var (
	//go:embed ui
	pageFiles embed.FS
	//go:embed openapi.yaml
	openAPI []byte
)

// pageTypes stands in for the system's table, which may be wrong about scripts.
var pageTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8",
	".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

func serveUI(w http.ResponseWriter, r *http.Request) error {
	name, ok := strings.CutPrefix(r.URL.Path, "/ui/")
	if !ok {
		w.Header().Set("Location", "ui/") // relative, because the gateway's prefix is not ours to see
		w.WriteHeader(http.StatusMovedPermanently)
		return nil
	}
	name = cmp.Or(name, "index.html")
	content, err := pageFiles.ReadFile("ui/" + name)
	if err != nil || pageTypes[path.Ext(name)] == "" {
		return httpapi.UnknownRoute(r, "/ui/")
	}
	w.Header().Set("Content-Type", pageTypes[path.Ext(name)])
	w.Header().Set("Content-Security-Policy", pagePolicy)
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-cache")
	_, _ = w.Write(content) // a caller that has gone cannot be told
	return nil
}

func serveOpenAPI(w http.ResponseWriter) error {
	var document map[string]any
	if err := yaml.Unmarshal(openAPI, &document); err != nil {
		return err
	}
	return httpapi.WriteJSON(w, http.StatusOK, document)
}
