package monitor

import (
	"embed"
	"net/http"
)

// page has no data in it: its scripts ask for status.json.
//
//go:embed page
var page embed.FS

// servePage also gives the page to a visitor whose password cannot be checked yet, since it keeps asking.
func (m *monitor) servePage(w http.ResponseWriter, r *http.Request) {
	if _, refused := m.logIn(r, "info", m.catchUp()); refused != nil && refused.code != http.StatusServiceUnavailable {
		refused.write(w)
		return
	}
	http.ServeFileFS(w, r, page, "page/index.html")
}

func serveAsset(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, page, "page/"+r.PathValue("name"))
}
