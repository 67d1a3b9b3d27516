package fabricmodel

import (
	"math"
	"math/rand/v2"
	"net/netip"

	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/protocol"
)

const (
	probesPerHop   = 3
	distanceProbes = 10    // each with another UDP port, by which an agent counts the routers before a peer
	silenceChance  = 0.005 // that a router answers none of a hop's probes, as under its rate limit
)

// ingress returns the address from which a router answers a probe that came in by a link.
func (w *world) ingress(l int32) netip.Addr {
	switch in := w.links[l]; {
	case w.unnumbered:
		return address(loopbackNet, in.to)
	case in.betweenSwitches():
		return address(cableNet, int(l))
	case w.subnetPerPort:
		return address(hostNet, in.to<<8+2*in.toPort)
	default:
		return address(hostNet, in.to<<8+254)
	}
}

// switchAt returns the switch that has an address.
func (w *world) switchAt(a netip.Addr) int {
	switch network, n := numberOf(a); network {
	case loopbackNet:
		return n
	case cableNet:
		return w.links[n].to
	default:
		return n >> 8
	}
}

func (w *world) arrives(links []int32) float64 {
	chance := 1.0
	for _, l := range links {
		chance *= 1 - w.conditions[l].loss
	}
	return chance
}

// answerChance is the chance that a probe crosses some links, and that the answer of the router at their end comes
// back. An answer has no UDP ports, so its way depends only on the two addresses.
func (w *world) answerChance(r *rand.Rand, from int, links []int32) float64 {
	last := links[len(links)-1]
	network, n := numberOf(w.ingress(last))
	headers := mix(w.Seed, uint64(network), uint64(n), uint64(from))
	if w.Spray {
		headers = r.Uint64()
	}
	var room [8]int32
	return w.arrives(links) * w.arrives(w.walk(room[:0], w.links[last].to, from, headers))
}

// distance returns the number of routers that an agent finds on the way to a peer.
func (w *world) distance(r *rand.Rand, from, to int) (routers int) {
	var room [8]int32
	for probe := range uint64(distanceProbes) {
		links := w.path(room[:0], from, to, mix(w.headers(from, to, 0), probe))
		for hop := len(links) - 1; hop > routers; hop-- {
			if w.answerChance(r, from, links[:hop]) > 0 {
				routers = hop
			}
		}
		if routers == len(links)-1 {
			break
		}
	}
	return routers
}

func (w *world) trace(r *rand.Rand, from, to int, label uint32) protocol.Hops {
	if w.infiniBand || w.bridged || !w.subnetPerPort && w.ports[from].leaf == w.ports[to].leaf {
		return nil
	}
	hops := make(protocol.Hops, w.distance(r, from, to))
	links := w.path(nil, from, to, w.headers(from, to, label))
	for i := range hops {
		if w.Spray {
			links = w.path(links[:0], from, to, r.Uint64())
		}
		allLost := math.Pow(1-w.answerChance(r, from, links[:i+1]), probesPerHop)
		if r.Float64() >= allLost && r.Float64() >= silenceChance {
			hops[i] = w.ingress(links[i])
		}
	}
	return hops
}
