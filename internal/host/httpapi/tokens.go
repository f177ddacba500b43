package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	"github.com/cdclake/cdclake/internal/access"
)

// Access is what a caller may do to the whole lake. Each level includes those before it.
type Access int

// The levels of access.
const (
	Anonymous Access = iota
	Read
	Write
)

// Settings names the settings whose tokens give the access.
func (a Access) Settings() string {
	if a == Write {
		return "LAKE_WRITE_TOKEN"
	}
	return "LAKE_READ_TOKEN or LAKE_WRITE_TOKEN"
}

// Tokens holds the digests of the bearer tokens, so it has nothing that a log could leak.
// The zero value lets everybody write.
type Tokens struct{ known []token }

// token has either a level of access or a grant.
type token struct {
	digest [sha256.Size]byte
	name   string
	level  Access
	grant  *access.Grant
}

// NewTokens accepts any of the given tokens. A write token also reads.
func NewTokens(read, write []string, named ...access.Entry) (t Tokens) {
	add := func(texts []string, as token) {
		for _, text := range texts {
			as.digest = sha256.Sum256([]byte(text))
			t.known = append(t.known, as)
		}
	}
	add(read, token{name: "LAKE_READ_TOKEN", level: Read})
	add(write, token{name: "LAKE_WRITE_TOKEN", level: Write})
	for _, entry := range named {
		add(entry.Tokens, token{name: entry.Name, grant: entry.Grant})
	}
	return t
}

// Open reports whether no token is set.
func (t Tokens) Open() bool { return len(t.known) == 0 }

// Grants reports whether some token is set that gives the access. Any named token will do: the
// functions share one secret, and must all start under one that only reads or only writes.
func (t Tokens) Grants(want Access) bool {
	return slices.ContainsFunc(t.known, func(k token) bool { return k.level >= want || k.grant != nil })
}

// Named returns the grant of each named token.
func (t Tokens) Named() (grants []*access.Grant) {
	for _, k := range t.known {
		if k.grant != nil {
			grants = append(grants, k.grant)
		}
	}
	return slices.Compact(grants)
}

// find returns the request's token, or the zero one.
func (t Tokens) find(r *http.Request) (found token) {
	if t.Open() {
		return token{level: Write}
	}
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return found
	}
	// Digests have one length, and all are compared, so the time taken tells nothing about a token.
	digest := sha256.Sum256([]byte(strings.TrimSpace(text)))
	for _, k := range t.known {
		if subtle.ConstantTimeCompare(digest[:], k.digest[:]) == 1 {
			found = k
		}
	}
	return found
}

// Identify puts a request's caller in its context, where the lake finds it.
func (t Tokens) Identify(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		k := t.find(r)
		next.ServeHTTP(w, r.WithContext(access.With(r.Context(), access.NewCaller(k.name, k.grant))))
	})
}

// Access returns what the request's token allows. A named one allows nothing on the whole lake.
func (t Tokens) Access(r *http.Request) Access { return t.find(r).level }

// Require fails unless the request's token gives the access to the whole lake. So a route refuses named tokens until it calls Admit.
func (t Tokens) Require(r *http.Request, want Access) error {
	k, problem := t.find(r), "the token is not valid"
	switch {
	case k.level >= want:
		return nil
	case k.grant != nil:
		return access.Forbidden("token %s is for single tables, and this call is for the whole lake: send a token from %s", k.name, want.Settings())
	case k.level == Read:
		problem = "the token may only read"
	case r.Header.Get("Authorization") == "":
		problem = "the request has no token"
	}
	settings := want.Settings()
	if len(t.Named()) > 0 {
		settings += ", or from LAKE_ACCESS"
	}
	return Errorf(http.StatusUnauthorized, "unauthorized", "%s: send the header Authorization: Bearer with a token from %s", problem, settings)
}

// Admit is Require for a route whose answer holds only what the lake gives its caller.
// It also takes a named token that has the access to some table, provided that Identify has seen the request.
func (t Tokens) Admit(r *http.Request, want Access) error {
	switch g := access.From(r.Context()).Grant; {
	case g == nil:
		return t.Require(r, want)
	case want == Read && !g.ReadsAny():
		return access.Forbidden("token %s may only write: list tables in its read in LAKE_ACCESS", g.Name)
	case want == Write && !g.WritesAny():
		return access.Forbidden("token %s may only read: list tables in its write in LAKE_ACCESS", g.Name)
	}
	return nil
}
