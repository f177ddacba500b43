// Package nearmatch suggests what a mistyped name was meant to be.
package nearmatch

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxLength keeps the quadratic comparison away from input that is no name at all.
const maxLength = 256

// Closest returns the known name nearest to word, if one is near enough to be a slip of the hand.
// Case is ignored.
func Closest(word string, known []string) (string, bool) {
	if word == "" || len(word) > maxLength {
		return "", false
	}
	best, limit := "", min(max(len(word)/3, 1), 3)+1
	if len(word) >= 4 {
		limit = max(limit, 3) // two swapped letters count as two edits
	}
	for _, name := range known {
		d := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name))
		// Of two as near, one of the word's length is likelier: its letters were swapped.
		if d < limit || d == limit && best != "" && len(best) != len(word) && len(name) == len(word) {
			best, limit = name, d
		}
	}
	return best, best != ""
}

// Hint returns ` (did you mean "name"?)` to append to a message, or "" if nothing is near.
func Hint(word string, known []string) string {
	if name, ok := Closest(word, known); ok {
		return fmt.Sprintf(" (did you mean %q?)", name)
	}
	return ""
}
