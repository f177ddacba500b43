package schema

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestNamesAreAnArrayInJSONAndLeaveAColumnComparable(t *testing.T) {
	for member, names := range map[string][]string{`,"replaces":["a,b","\"c\""]}`: {"a,b", `"c"`}, `"string"}`: nil} {
		column := Column{Name: "x", Type: Type{Kind: String}, Replaces: NamesOf(names...)}
		text, err := json.Marshal(column)
		if err != nil || !strings.HasSuffix(string(text), member) {
			t.Errorf("%q is stored as %s, %v", names, text, err)
		}
		var read Column
		if err := json.Unmarshal(text, &read); err != nil || read != column || !slices.Equal(read.Replaces.All(), names) {
			t.Errorf("%s is read as %+v, %v", text, read, err)
		}
	}
}
