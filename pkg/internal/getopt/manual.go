package getopt

import (
	"fmt"
	"strings"
)

const (
	// HelpWidth is the length of the longest line of any help.
	HelpWidth  = 80
	helpIndent = 32 // the column of the descriptions
)

// A Manual is all that a tool says of itself, as data, so that its help, its manual page and its
// completions cannot drift apart.
type Manual struct {
	Tool        string
	Operands    string // as the usage line shows them
	Summary     string // one sentence
	Description string
	Topics      []Topic
	Examples    []Example
	Statuses    []Status
}

// A Topic is a group of options.
type Topic struct {
	Title   string
	Options []Option
}

// An Option is a flag with its description.
type Option struct {
	Flag
	Help string
}

// An Example is a command line, less the tool's name, and what it does.
type Example struct{ Args, Effect string }

// A Status is an exit status and when it is given.
type Status struct{ Code, Meaning string }

// Help returns the text of --help.
func (m Manual) Help() string {
	var text strings.Builder
	fmt.Fprintf(&text, "Usage: %s [OPTION]... %s\n\n", m.Tool, m.Operands)
	for _, line := range wrap(m.Summary+" "+m.Description, HelpWidth) {
		text.WriteString(line + "\n")
	}
	for _, topic := range m.Topics {
		text.WriteString("\n" + topic.Title + ":\n")
		for _, o := range topic.Options {
			text.WriteString(Entry("  "+o.Synopsis(), o.Help))
		}
	}
	text.WriteString("\nExamples:\n")
	for _, e := range m.Examples {
		text.WriteString(Entry("  "+m.Tool+" "+e.Args, e.Effect))
	}
	text.WriteString("\nExit status:\n")
	for _, s := range m.Statuses {
		text.WriteString(Entry("  "+s.Code, s.Meaning))
	}
	return text.String()
}

// Synopsis spells the option as stock's help does, which scripts search.
func (f Flag) Synopsis() string {
	names := "    --" + f.Long
	if f.Short != 0 {
		names = "-" + string(f.Short) + ", --" + f.Long
	}
	if f.Arg == "" {
		return names
	}
	return names + "=<" + f.Arg + ">"
}

// Entry sets a description beside its synopsis, or below it if there is no room.
func Entry(synopsis, description string) (lines string) {
	if len(synopsis)+2 > helpIndent {
		lines, synopsis = synopsis+"\n", ""
	}
	for _, line := range wrap(description, HelpWidth-helpIndent) {
		lines += fmt.Sprintf("%-*s%s\n", helpIndent, synopsis, line)
		synopsis = ""
	}
	return lines
}

// wrap breaks text at spaces into lines of at most width bytes.
func wrap(text string, width int) (lines []string) {
	for _, w := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(w) <= width {
			lines[last] += " " + w
		} else {
			lines = append(lines, w)
		}
	}
	return lines
}
