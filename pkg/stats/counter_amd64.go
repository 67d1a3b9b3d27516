package stats

const counterName = "TSC"

func readCounter() uint64

func cpuid(leaf uint32) (eax, edx uint32)

// counterIsSteady trusts the TSC if the kernel keeps time by it, which it stops doing when the
// counters of two CPUs drift apart. Guests often prefer their hypervisor's clock for other reasons;
// there the processor's own promise of an invariant TSC will do.
func counterIsSteady(clocksource string) bool {
	switch clocksource {
	case "tsc":
		return true
	case "kvm-clock", "hyperv_clocksource_tsc_page":
		const powerLeaf, invariantTSC = 0x80000007, 1 << 8
		highest, _ := cpuid(0x80000000)
		_, features := cpuid(powerLeaf)
		return highest >= powerLeaf && features&invariantTSC != 0
	default:
		return false
	}
}
