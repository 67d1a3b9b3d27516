package stats

const counterName = "CNTVCT_EL0"

func readCounter() uint64

// counterIsSteady trusts the generic timer if the kernel keeps time by it.
func counterIsSteady(clocksource string) bool { return clocksource == "arch_sys_counter" }
