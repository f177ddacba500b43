package state

import (
	"encoding/json"

	"github.com/cdclake/cdclake/shared/lakefmt"
	"github.com/cdclake/cdclake/shared/lakefmt/paging"
)

// LetterFile is the content of a side file of dead letters.
type LetterFile []lakefmt.DeadLetter

// Attachments implements [frame.Attacher].
func (f LetterFile) Attachments() (all []*[]byte) {
	for i := range f {
		all = append(all, &f[i].Raw)
	}
	return all
}

// BareJSON implements [frame.Attacher]. It goes letter by letter, since a whole body can be bad.
func (f LetterFile) BareJSON() ([]byte, error) {
	array := []byte("[")
	for i, letter := range f {
		letter.Raw = letter.Raw[:0]
		item, err := json.Marshal(letter)
		if err != nil {
			return nil, err
		}
		array = paging.Grow(array, len(item)+len(",]"))
		if i > 0 {
			array = append(array, ',')
		}
		array = append(array, item...)
	}
	return append(array, ']'), nil
}
