package option

import (
	"errors"

	"github.com/perftest-go/perftest-go/pkg/internal/config"
)

// A draft is a configuration that is taking its options. The fields beside it hold the options
// that only qualify another one.
type draft struct {
	config.Config
	help, version bool
	json          bool   // --out_json
	jsonFile      string // --out_json_file
	limiter       string // --rate_limit_type
}

func newDraft(test config.Test) *draft {
	return &draft{Config: config.Default(test), jsonFile: "perftest_out.json"}
}

func (d *draft) resolve() (config.Config, error) {
	if d.json {
		d.Output.JSONFile = d.jsonFile
	}
	// To stock, a limit of no type is the adapter's own, with software as the fallback.
	switch limited, typed := d.Pace.Limit > 0, d.limiter != ""; {
	case typed && !limited:
		return config.Config{}, errors.New("--rate_limit_type needs a rate: give --rate_limit")
	case limited && !typed && d.Metric == config.Latency:
		d.Output.Warn("--rate_limit has no effect in a latency test; --latency_gap spaces its messages")
		d.Pace.Limit, d.Pace.Burst = 0, 0
	case limited && !typed:
		d.Output.Warn("--rate_limit is paced in software, not by the adapter; --rate_limit_type=SW asks for just that")
	}
	return d.Resolve()
}
