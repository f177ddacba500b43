package httpapi

import "net/http"

// Limit lets n requests run at once. It answers others with 429, unless waits says that
// their caller would not send them again: those wait for a slot. waits may be nil.
func Limit(n int, waits func(*http.Request) bool, next http.Handler) http.Handler {
	slots := make(chan struct{}, n)
	return HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		select {
		case slots <- struct{}{}:
		default:
			if waits == nil || !waits(r) {
				return Errorf(http.StatusTooManyRequests, "busy",
					"%d requests are in flight, which is LAKE_MAX_REQUESTS: send this one again, or add replicas", n)
			}
			select {
			case slots <- struct{}{}:
			case <-r.Context().Done():
				return r.Context().Err()
			}
		}
		defer func() { <-slots }()
		next.ServeHTTP(w, r)
		return nil
	})
}
