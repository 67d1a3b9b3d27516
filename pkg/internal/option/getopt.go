package option

import "github.com/perftest-go/perftest-go/pkg/internal/getopt"

// normalise reads args as getopt_long does and writes them in the one form that go-flags reads the
// same way: --full-name=value for each option (with no value for a switch), then --, then the operands.
func normalise(table []*option, args []string) (normal []string, err error) {
	flags := make([]getopt.Flag, len(table))
	for i, o := range table {
		flags[i] = o.flag()
	}
	uses, operands, err := getopt.Scan(flags, args)
	if err != nil {
		return nil, err
	}
	for _, use := range uses {
		normal = append(normal, "--"+flags[use.Index].Long+"="+use.Text)
	}
	return append(append(normal, "--"), operands...), nil
}

func (o *option) flag() getopt.Flag {
	return getopt.Flag{Long: o.long, Short: o.short, Aliases: o.aliases, Exact: o.exact, Arg: o.arg, Bare: o.bare}
}
