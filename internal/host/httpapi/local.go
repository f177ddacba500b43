package httpapi

import (
	"net"
	"net/http"
	"net/url"
	"strings"
)

// LocalOnly guards a server on loopback that has no token. Another site can point its own name
// at 127.0.0.1, and a browser then lets its pages read the answers, so such names are refused.
func LocalOnly(next http.Handler) http.Handler {
	return HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
		if host != "" && net.ParseIP(host) == nil && !strings.HasSuffix("."+host, ".localhost") {
			return Errorf(http.StatusForbidden, "foreign_host",
				"with no token this server does not answer to the name %.100q: call it as localhost, or set a token or LAKE_AUTH=none", host)
		}
		next.ServeHTTP(w, r)
		return nil
	})
}
