//go:build sql

package cli

import "testing"

func TestThePromptKnowsOtherPromptsCommands(t *testing.T) {
	for line, want := range map[string]bool{
		`\d`: true, " .tables": true, "HELP;": true, "?": true, "": false, "select .5": false, "from help": false,
	} {
		if got := isForeignCommand(line); got != want {
			t.Errorf("isForeignCommand(%q) = %v", line, got)
		}
	}
}
