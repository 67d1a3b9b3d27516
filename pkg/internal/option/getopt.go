package option

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// normalise reads args as getopt_long does and writes them in the one form that go-flags reads the
// same way: --full-name=value for each option (with no value for a switch), then --, then the operands.
func normalise(args []string) ([]string, error) {
	line := commandLine{rest: args}
	var operands []string
	for len(line.rest) > 0 {
		var err error
		switch word := line.next(); {
		case word == "--":
			operands, line.rest = append(operands, line.rest...), nil
		case strings.HasPrefix(word, "--"):
			err = line.readLong(word[2:])
		case strings.HasPrefix(word, "-") && word != "-":
			err = line.readCluster(word[1:])
		default:
			operands = append(operands, word)
		}
		if err != nil {
			return nil, err
		}
	}
	return slices.Concat(line.options, []string{"--"}, operands), nil
}

// A commandLine is partly read.
type commandLine struct {
	options []string // in normal form
	rest    []string
}

func (l *commandLine) next() string {
	word := l.rest[0]
	l.rest = l.rest[1:]
	return word
}

func (l *commandLine) add(o *option, text string) {
	l.options = append(l.options, "--"+o.long+"="+text)
}

func (l *commandLine) readLong(word string) error {
	name, text, attached := strings.Cut(word, "=")
	o, err := findLong(name)
	switch {
	case err != nil:
		return err
	case o.arg == "" && attached:
		return fmt.Errorf("%s takes no value, but was given %q", o.name(), text)
	case o.arg != "" && !attached:
		return l.readArgument(o)
	}
	l.add(o, text)
	return nil
}

// readCluster reads short options. The first that takes an argument has the rest of the word.
func (l *commandLine) readCluster(letters string) error {
	for letters != "" {
		o, err := findShort(letters)
		if err != nil {
			return err
		}
		letters = letters[1:]
		switch {
		case o.arg == "":
			l.add(o, "")
		case letters == "":
			return l.readArgument(o)
		default:
			l.add(o, letters)
			return nil
		}
	}
	return nil
}

// readArgument gives o the next word, whatever it looks like. An argument that may be left out is
// always a number, which tells it from a host or an option.
func (l *commandLine) readArgument(o *option) error {
	switch {
	case o.bare != "" && (len(l.rest) == 0 || !isDigits(l.rest[0])):
		l.add(o, o.bare)
	case len(l.rest) == 0:
		return fmt.Errorf("%s needs a value: <%s>", o.name(), o.arg)
	default:
		l.add(o, l.next())
	}
	return nil
}

// findShort returns the option of the first of letters.
func findShort(letters string) (*option, error) {
	for _, o := range table {
		if o.short != 0 && o.short == letters[0] {
			return o, nil
		}
	}
	_, width := utf8.DecodeRuneInString(letters)
	return nil, unknown("-" + letters[:width])
}

// findLong returns the option that has this name, or else the only one whose name starts so.
func findLong(name string) (*option, error) {
	abbreviates := func(long string) bool { return name != "" && strings.HasPrefix(long, name) }
	var candidates []*option
	for _, o := range table {
		if o.hasName(name) {
			return o, nil
		}
		if !o.exact && (abbreviates(o.long) || slices.ContainsFunc(o.aliases, abbreviates)) {
			candidates = append(candidates, o)
		}
	}
	switch len(candidates) {
	case 0:
		return nil, unknownLong(name)
	case 1:
		return candidates[0], nil
	}
	names := make([]string, len(candidates))
	for i, o := range candidates {
		names[i] = "--" + o.long
	}
	return nil, fmt.Errorf("--%s is ambiguous: it could be %s", name, either(names))
}

// unknownLong points out the likeliest slip: stock's names mix hyphens and underscores at random.
func unknownLong(name string) error {
	plain := func(s string) string { return strings.ToLower(strings.ReplaceAll(s, "_", "-")) }
	for _, o := range table {
		if plain(o.long) == plain(name) {
			return fmt.Errorf("unknown option %q; did you mean --%s?", "--"+name, o.long)
		}
	}
	return unknown("--" + name)
}

func unknown(word string) error {
	return fmt.Errorf("unknown option %q; --help lists the options", word)
}
