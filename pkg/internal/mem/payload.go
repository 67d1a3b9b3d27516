package mem

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
)

// maxPayloadFile bytes of text spell out a message of more than 20 MiB.
const maxPayloadFile = 64 << 20

// LoadPayload reads the pattern of --payload_file_path: 32-bit words such as 0xAABBCCDD, between
// commas or white space. Each is stored with its low byte first, as stock does on every machine.
func LoadPayload(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("--payload_file_path: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxPayloadFile+1))
	if err != nil {
		return nil, fmt.Errorf("--payload_file_path: %w", err)
	}
	pattern, err := parsePayload(string(text))
	if err != nil {
		return nil, fmt.Errorf("--payload_file_path %s: %w", path, err)
	}
	return pattern, nil
}

func parsePayload(text string) ([]byte, error) {
	if len(text) > maxPayloadFile {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB; a shorter pattern is repeated", maxPayloadFile>>20)
	}
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("the file is UTF-16 or binary; save it as ASCII or UTF-8 text, such as 0xAABBCCDD,0x11223344")
	}
	var pattern []byte
	for rest := text; ; {
		if rest = strings.TrimLeftFunc(rest, separatesWords); rest == "" {
			break
		}
		word := rest
		if end := strings.IndexFunc(rest, separatesWords); end >= 0 {
			word = rest[:end]
		}
		value, ok := parseWord(word)
		if !ok {
			line := 1 + strings.Count(text[:len(text)-len(rest)], "\n")
			return nil, fmt.Errorf("line %d: %.24q is not 0x and eight hexadecimal digits, such as 0x0000ABCD", line, word)
		}
		pattern, rest = binary.LittleEndian.AppendUint32(pattern, value), rest[len(word):]
	}
	if pattern == nil {
		return nil, errors.New("the file holds no words; write them as 0xAABBCCDD,0x11223344")
	}
	return pattern, nil
}

// separatesWords also covers what editors and spreadsheets add: a byte order mark, semicolons, quotes.
func separatesWords(r rune) bool {
	return r == ',' || r == ';' || r == '"' || r == '\ufeff' || unicode.IsSpace(r)
}

// parseWord insists on all eight digits, because 0xAB could mean a byte as well as a word.
func parseWord(word string) (uint32, bool) {
	if len(word) != len("0xAABBCCDD") || !strings.EqualFold(word[:2], "0x") {
		return 0, false
	}
	value, err := strconv.ParseUint(word[2:], 16, 32)
	return uint32(value), err == nil
}
