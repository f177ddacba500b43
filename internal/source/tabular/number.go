package tabular

import (
	"strings"
	"unicode/utf8"
)

// number is a cell that has been read as one.
type number struct {
	// json is its value as a JSON number.
	json []byte
	// whole and scale count the digits before and after the decimal mark.
	whole, scale int
	// fraction means that a digit after the mark is not zero.
	fraction, exponent bool
	// separator stands between its thousands, or is zero.
	separator rune
}

// groupSeparators may stand between thousands, whatever the decimal mark.
const groupSeparators = " '’\u00a0\u202f"

// parse reads a number with a decimal mark. Unless it is lenient, it refuses what marks a code,
// such as a postcode or a telephone number: a zero at the start, or a plus before a whole number.
func (n *number) parse(text string, mark byte, lenient bool) bool {
	*n = number{json: n.json[:0]}
	text, plus := strings.CutPrefix(text, "+")
	if rest, minus := cutMinus(text, mark); minus && !plus {
		text, n.json = rest, append(n.json, '-')
	}
	for lenient && len(text) > 1 && text[0] == '0' && countDigits(text[1:2]) == 1 {
		text = text[1:]
	}
	isCode := strings.HasPrefix(text, "0")
	text = n.parseWhole(text, mark)
	if isCode && n.whole > 1 {
		return false
	}
	if text != "" && text[0] == mark {
		if n.scale = countDigits(text[1:]); n.scale == 0 {
			return false
		}
		if n.whole == 0 {
			n.json = append(n.json, '0')
		}
		digits := text[1 : 1+n.scale]
		n.json, n.fraction, text = append(append(n.json, '.'), digits...), strings.Trim(digits, "0") != "", text[1+n.scale:]
	}
	if n.whole+n.scale == 0 || plus && n.scale == 0 && !lenient {
		return false
	}
	return text == "" || n.parseExponent(text)
}

// cutMinus takes off what makes a number negative. Accountants' forms count only around a fraction, since (1) may be a footnote.
func cutMinus(text string, mark byte) (rest string, minus bool) {
	switch {
	case strings.HasPrefix(text, "-"):
		return text[1:], true
	case strings.HasPrefix(text, "−"):
		return text[len("−"):], true
	case strings.IndexByte(text, mark) < 0:
		return text, false
	case strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")"):
		return text[1 : len(text)-1], true
	}
	return strings.CutSuffix(text, "-")
}

// parseWhole takes the digits before the mark, which may be in groups of three, and returns the rest.
func (n *number) parseWhole(text string, mark byte) string {
	n.whole = countDigits(text)
	n.json, text = append(n.json, text[:n.whole]...), text[n.whole:]
	if n.whole == 0 || n.whole > 3 || text == "" || text[0] == mark {
		return text
	}
	separator, size := utf8.DecodeRuneInString(text)
	if separator != '.' && separator != ',' && !strings.ContainsRune(groupSeparators, separator) {
		return text
	}
	for prefix := text[:size]; strings.HasPrefix(text, prefix) && countDigits(text[size:]) == 3; text = text[size+3:] {
		n.json, n.whole, n.separator = append(n.json, text[size:size+3]...), n.whole+3, separator
	}
	return text
}

func (n *number) parseExponent(text string) bool {
	digits := text[1:]
	if strings.HasPrefix(digits, "+") || strings.HasPrefix(digits, "-") {
		digits = digits[1:]
	}
	n.json, n.exponent = append(n.json, text...), true
	return (text[0] == 'e' || text[0] == 'E') && digits != "" && len(digits) <= 3 && countDigits(digits) == len(digits)
}

// shortest is json without a fraction of zeros.
func (n *number) shortest() []byte {
	if n.scale == 0 || n.fraction || n.exponent {
		return n.json
	}
	return n.json[:len(n.json)-n.scale-len(".")]
}

func countDigits(text string) (count int) {
	for count < len(text) && text[count]-'0' <= 9 {
		count++
	}
	return count
}

// specialFloat returns the pipeline's word for a double that JSON has no number for, or "".
func specialFloat(text string) string {
	switch text {
	case "NaN", "nan":
		return "NaN"
	case "Infinity", "inf", "Inf":
		return "Infinity"
	case "-Infinity", "-inf", "-Inf":
		return "-Infinity"
	}
	return ""
}
