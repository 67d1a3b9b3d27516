package option

import (
	"fmt"
	"io"
	"strings"

	"github.com/perftest-go/perftest-go/pkg/internal/config"
	"github.com/perftest-go/perftest-go/pkg/internal/getopt"
)

// common names the options that most runs need. Scripts learn the transports from the one line of
// the help that has --connection=, so that option must not be repeated here.
var common = []string{"ib-dev", "size", "all", "iters", "duration", "qp", "report_gbits", "rdma_cm"}

// Help writes the help of the tool that runs test.
func Help(w io.Writer, test config.Test) error {
	p := page{defaults: newDraft(test)}
	p.printf("Usage: %s [OPTION]... [HOST]\n\n", test.Tool())
	p.printf("Measures the %s.\n", subject(test))
	p.printf("Without HOST it is the server. Give both sides the same options.\n")

	topics := topicsOf(test)
	var first []option
	for _, name := range common {
		if o := find(flatten(topics), name); o != nil {
			first = append(first, *o)
		}
	}
	p.section("Common options", first)
	p.printf("\nExample:\n  server$ %[1]s\n  client$ %[1]s server\n", example(test))

	for _, t := range topics {
		p.section(t.title, t.options)
	}
	p.printf("\nA <time> is in seconds, or a duration such as 500ms or 2m.\n")
	if test.Classic == "" {
		p.printf("Options marked * are not supported in this release.\n")
	}

	_, err := io.WriteString(w, p.text.String())
	return err
}

func subject(test config.Test) string {
	metric := map[config.Metric]string{config.Bandwidth: "bandwidth", config.Latency: "latency"}
	traffic := map[config.Verb]string{
		config.Send:   "RDMA sends",
		config.Write:  "RDMA writes",
		config.Read:   "RDMA reads",
		config.Atomic: "RDMA atomic operations",
	}
	return metric[test.Metric] + " of " + traffic[test.Verb] + " between two hosts"
}

func example(test config.Test) string {
	if test.Classic != "" {
		return test.Tool() + " -d mlx5_0 -n 10000"
	}
	if test.Metric == config.Latency {
		return test.Tool() + " -d mlx5_0 -n 100000"
	}
	return test.Tool() + " -d mlx5_0 -D 10 --report_gbits"
}

// A page is the help of one tool, being written.
type page struct {
	text     strings.Builder
	defaults *draft
}

func (p *page) printf(format string, args ...any) { fmt.Fprintf(&p.text, format, args...) }

// section lists those of the options that the tool shows, if there are any.
func (p *page) section(title string, options []option) {
	heading := "\n" + title + ":\n"
	for i := range options {
		if o := &options[i]; o.shownBy(p.defaults.Test) {
			p.printf("%s", heading)
			heading = ""
			p.text.WriteString(getopt.Entry(o.synopsis(p.defaults.Test), o.description(p.defaults)))
		}
	}
}

// synopsis marks an option that is refused, and shows the choices of one that has few.
func (o *option) synopsis(test config.Test) string {
	mark, flag := "  ", o.flag()
	if o.needs != "" {
		mark = "* "
	}
	if o.value.choices != nil {
		flag.Arg = strings.Join(o.value.choices(test), "/")
	}
	return mark + flag.Synopsis()
}

func (o *option) description(defaults *draft) string {
	shown := o.unset
	if shown == "" && o.value.show != nil {
		shown = o.value.show(defaults)
	}
	if shown == "" {
		return o.help
	}
	return o.help + " (default: " + shown + ")"
}
