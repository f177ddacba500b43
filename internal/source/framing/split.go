package framing

import (
	"bytes"
	"sync"

	"github.com/cdclake/cdclake/shared/lakefmt"
)

// ByteOrderMark is U+FEFF in UTF-8. Open removes it from the start of a text, but files that
// were joined have one before any record.
const ByteOrderMark = "\xef\xbb\xbf"

// Splitter cuts text into records: JSON values one after another or in arrays, on one line or
// many, and lines of anything else. It does not check them, and a malformed record
// never swallows a valid neighbour. The zero value is ready for the start of a text.
type Splitter struct {
	// Scanned, if set, hears of the bytes that the splitter has passed, from several goroutines.
	Scanned func(bytes int)
	inArray bool
}

const (
	// shortRecord is the least record size that Lines assumes when it sizes its result from the first line.
	shortRecord = 128
	longText    = 2 << 20
)

// Lines is a fast path for Split that assumes one record on each line. The caller must check
// that each record parses as one JSON object, and use Split if one does not.
func (s *Splitter) Lines(text []byte, final bool, most int) (records [][]byte, rest []byte, ok bool) {
	if s.inArray {
		return nil, text, false
	}
	if len(text) < longText {
		return s.lines(text, final, most)
	}
	// Scanning a long text is bound by memory latency, so two goroutines do it in half the time.
	if first, second, whole := bytes.Cut(text[len(text)/2:], []byte("\n")); whole {
		var later [][]byte
		var laterRest []byte
		var laterOK bool
		var running sync.WaitGroup
		running.Go(func() { later, laterRest, laterOK = s.lines(second, final, most) })
		earlier, unread, earlierOK := s.lines(text[:len(text)/2+len(first)+1], true, most)
		running.Wait()
		if earlierOK && laterOK && len(unread) == 0 && len(earlier)+len(later) <= most {
			return append(earlier, later...), laterRest, true
		}
	}
	return s.lines(text, final, most)
}

func (s *Splitter) lines(text []byte, final bool, most int) (records [][]byte, rest []byte, ok bool) {
	for len(text) > 0 && len(records) < most {
		line, after, whole := bytes.Cut(text, []byte("\n"))
		if !whole && !final {
			break
		}
		if line = bytes.TrimSpace(line); len(line) > 0 {
			if line[0] != '{' || line[len(line)-1] != '}' {
				return nil, text, false
			}
			if records == nil {
				records = make([][]byte, 0, min(most, 2*len(text)/max(len(line), shortRecord)+1))
			}
			records = append(records, line)
		}
		s.scanned(len(text) - len(after))
		text = after
	}
	return records, text, len(records) > 0
}

// Split returns up to most records, and the text after them. Unless the text is final,
// a record that may go on past its end is left in the rest.
func (s *Splitter) Split(text []byte, final bool, most int) (records [][]byte, rest []byte, err error) {
	for text = skipSeparators(text); len(text) > 0; text = skipSeparators(text) {
		if len(text) < len(ByteOrderMark) && text[0] == ByteOrderMark[0] && !final {
			return records, text, nil
		}
		if !s.inArray && text[0] == '[' {
			if next := skipSeparators(text[1:]); len(next) == 0 && !final {
				return records, text, nil
			} else if len(next) == 0 || next[0] == '{' || next[0] == ']' || next[0] == 'n' {
				s.inArray, text = true, next
				continue
			}
		}
		if s.inArray && text[0] == ']' {
			s.inArray, text = false, text[1:]
			continue
		}
		end, sure := s.recordEnd(text)
		if !sure && !final || len(records) == most {
			return records, text, nil
		}
		if record := bytes.TrimSpace(text[:end]); len(record) > 0 && !isConsoleMessage(record) {
			records = append(records, record)
		}
		s.scanned(end)
		text = text[end:]
	}
	if s.inArray && final {
		return nil, nil, lakefmt.Errorf(lakefmt.ErrInvalid, "the input ends inside an array, so it was cut short: send it again, whole")
	}
	return records, nil, nil
}

func (s *Splitter) scanned(bytes int) {
	if s.Scanned != nil {
		s.Scanned(bytes)
	}
}

func skipSeparators(text []byte) []byte {
	for {
		text = bytes.TrimLeft(text, " \t\r\n,\x1a\x1e")
		if !bytes.HasPrefix(text, []byte(ByteOrderMark)) {
			return text
		}
		text = text[len(ByteOrderMark):]
	}
}

// isConsoleMessage recognises what Kafka's consoles print between records.
func isConsoleMessage(line []byte) bool {
	return bytes.HasPrefix(line, []byte("Processed a total of ")) || bytes.HasPrefix(line, []byte("% Reached end of topic "))
}

// recordEnd returns the length of the first record. It is sure if no further text could change that.
func (s *Splitter) recordEnd(text []byte) (end int, sure bool) {
	if s.inArray {
		end = max(valueEnd(text, true), 1)
		return end, end < len(text)
	}
	if text[0] == '{' {
		end = valueEnd(text, false)
		if end == len(text) || text[end-1] == '\n' {
			return end, end < len(text)
		}
	}
	// The rest of the line belongs to this record, as a value does to its key, unless another record starts there.
	if tail := bytes.TrimLeft(text[end:], " ,"); end > 0 && len(tail) > 0 && tail[0] == '{' {
		next := valueEnd(tail, false)
		if isEvent(text[:end]) || !isEvent(tail[:next]) {
			return end, next < len(tail)
		}
	}
	if n := bytes.IndexAny(text[end:], "\r\n"); n >= 0 {
		if len(bytes.Trim(text[end:end+n], " \t,\x1a")) == 0 {
			return end, true
		}
		return end + n, true
	}
	return max(len(bytes.TrimRight(text, " \t,\x1a")), end), false
}

// isEvent tells an event from the Kafka key that a console consumer prints before it.
func isEvent(value []byte) bool {
	return bytes.Contains(value, []byte(`"op"`)) || bytes.Contains(value, []byte(`"ts_ms"`)) || bytes.Contains(value, []byte(`"offset"`))
}

// valueEnd returns the length of the value that starts text, judging by brackets and quotes alone.
// A value that never closes ends with the line before the next one that starts a record.
func valueEnd(text []byte, inArray bool) int {
	depth, multiline := 0, false
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i)
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth <= 0 {
				return i + 1 + depth
			}
		case ',':
			if depth == 0 {
				return i
			}
		case '\n':
			// A brace in the first column starts the next record, unless this is pretty-printed JSON with no indent.
			if i+1 < len(text) && text[i+1] == '{' && (!multiline && !inArray || !awaitsValue(text[:i])) {
				return i + 1
			}
			multiline = true
		}
	}
	return len(text)
}

func awaitsValue(text []byte) bool {
	text = bytes.TrimRight(text, " \t\r\n")
	return len(text) > 0 && bytes.IndexByte([]byte("[,:"), text[len(text)-1]) >= 0
}

// stringEnd returns the index of the closing quote, or of the last byte in the line if there is none.
func stringEnd(text []byte, opening int) int {
	for i := opening + 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '"':
			return i
		case c == '\n':
			return i - 1
		case c == '\\' && i+1 < len(text) && text[i+1] != '\n':
			i++
		}
	}
	return len(text)
}

// Keyed cuts a line that a console printed with its key into the key and the value.
// Before them kafka-console-consumer may print the time, partition, offset and headers.
func Keyed(line []byte) (prefix, key, value []byte, ok bool) {
	if tab := bytes.LastIndexByte(line, '\t'); tab >= 0 {
		start := bytes.LastIndexByte(line[:tab], '\t') + 1
		key, value = line[start:tab], line[tab+1:]
		for _, label := range []string{"CreateTime:", "LogAppendTime:", "NO_TIMESTAMP", "Partition:", "Offset:", "NO_HEADERS", "__debezium."} {
			if bytes.HasPrefix(key, []byte(label)) {
				return line[:tab], nil, value, true
			}
		}
		return line[:start], key, value, true
	}
	end := len("null")
	if line[0] == '{' {
		end = valueEnd(line, false)
	} else if !bytes.HasPrefix(line, []byte("null")) {
		return nil, nil, nil, false
	}
	value = bytes.TrimLeft(line[end:], " -:|;,=>#~")
	return nil, line[:end], value, len(value) < len(line)-end && !isEvent(line[:end])
}
