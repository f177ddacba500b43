package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"
)

// Access is what a caller may do. Each level includes those before it.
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
type Tokens struct{ read, write [][sha256.Size]byte }

// NewTokens accepts any of the given tokens. A write token also reads.
func NewTokens(read, write []string) Tokens { return Tokens{digests(read), digests(write)} }

func digests(tokens []string) (sums [][sha256.Size]byte) {
	for _, token := range tokens {
		sums = append(sums, sha256.Sum256([]byte(token)))
	}
	return sums
}

// Open reports whether no token is set.
func (t Tokens) Open() bool { return len(t.read)+len(t.write) == 0 }

// Grants reports whether some token is set that gives the access.
func (t Tokens) Grants(access Access) bool {
	return len(t.write) > 0 || access < Write && len(t.read) > 0
}

// Access returns what the request's token allows.
func (t Tokens) Access(r *http.Request) Access {
	if t.Open() {
		return Write
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return Anonymous
	}
	// Digests have one length, and all are compared, so the time taken tells nothing about a token.
	sum := sha256.Sum256([]byte(strings.TrimSpace(token)))
	switch reads, writes := among(sum, t.read), among(sum, t.write); {
	case writes:
		return Write
	case reads:
		return Read
	}
	return Anonymous
}

func among(sum [sha256.Size]byte, sums [][sha256.Size]byte) bool {
	found := 0
	for i := range sums {
		found |= subtle.ConstantTimeCompare(sum[:], sums[i][:])
	}
	return found == 1
}

// Require returns a 401 unless the request's token gives the access.
func (t Tokens) Require(r *http.Request, want Access) error {
	has, problem := t.Access(r), "the token is not valid"
	switch {
	case has >= want:
		return nil
	case has == Read:
		problem = "the token may only read"
	case r.Header.Get("Authorization") == "":
		problem = "the request has no token"
	}
	return Errorf(http.StatusUnauthorized, "unauthorized", "%s: send the header Authorization: Bearer with a token from %s", problem, want.Settings())
}
