package fabric

import (
	"github.com/perftest-go/perftest-go/pkg/internal/cmdline"
	"github.com/perftest-go/perftest-go/pkg/internal/tool/fabric/pattern"
)

// Manual describes the tool.
func Manual() cmdline.Manual {
	return cmdline.Manual{
		Tool:     "ib_fabric",
		Operands: "[PATTERN]",
		Verbs:    patternNames(),
		Purpose:  "test the links of a whole cluster, and name the bad ones",
		Usage: "PATTERN is pairs (the default), cables, ring, bisection, incast, fanout or alltoall. " +
			"audit only compares how the hosts are set up, and watch probes the fabric while jobs run. " +
			"Start it on every host with srun or mpirun, or once with --hosts. host checks this one host, in loopback.",
		Common:   []string{"hosts", "duration", "require", "html"},
		Sections: table().Describe(nil),
		Notes:    []string{"A time is in seconds, or a duration such as 500ms or 2m."},
		Description: []string{
			"ib_fabric runs a pattern of flows between the RDMA ports of many hosts. " +
				"It first sends a few small messages between each port and a few others, " +
				"and leaves out those that are dead. " +
				"Flows that are dead, lossy or slow beside the others are then run again alone, " +
				"and the verdict names the fewest ports, cables or switches that explain them. " +
				"A host that dies, hangs or never starts is reported, and the rest go on.",
			"pairs runs every pair both ways, in rounds in which no port has two flows. " +
				"The other patterns run all their flows at once: ring from each host to the next, " +
				"bisection between the two halves, incast from all to the hub, fanout from the hub to all, " +
				"and alltoall from each to every other. " +
				"A port meets only those of its rail, which are the ports in the same place on the other hosts.",
			"On routed RoCE v2 it traces the paths between the switches. " +
				"On InfiniBand it takes them from --topology. " +
				"Every pattern then gives each known cable a flow of its own, and cables does only that, in seconds. " +
				"A cable is blamed if the paths that cross it are bad and those that avoid it are healthy.",
			"audit makes the checks of ib_doctor on every host, groups hosts and ports by kind, " +
				"and names those that differ from their group. It sends no traffic. Every pattern audits first. " +
				"host needs no peer and no server: it runs each port to itself, alone and then all together, " +
				"and with --gpu with the memory of each GPU.",
			"watch sends small datagrams from each port, on paths that together cross every known cable, " +
				"until it is stopped. It prints a line when a port, a cable or a switch begins to lose them, " +
				"and another when that is over. A host that is stopped or starved of CPU is reported as that. " +
				"Hosts may come and go, and --results adds to its file.",
			"The systemd unit ib_fabric-watch.service is not enabled. It needs the hosts in /etc/ib_fabric.hosts " +
				"and their token in /etc/ib_serve.token, takes further options from IB_FABRIC_OPTIONS in " +
				"/etc/default/ib_fabric-watch, and writes /var/log/ib_fabric/events.jsonl.",
			"A pass says that each flow got through, kept up with the flows of similar ports, " +
				"and that each port reached 70% of what its link and its slot allow. " +
				"The verdict states its standards and what was not checked. " +
				"A figure that a host's CPU has limited judges nothing.",
			"Flows that run together are measured over one window, which needs no synchronised clocks. " +
				"Their total never exceeds a link that they share.",
			"Under srun, mpirun or a Kubernetes indexed Job, rank 0 leads and prints, " +
				"and its exit status is the run's. Ranks on one host share its ports out. " +
				"With --hosts, each host runs ib_serve.",
		},
		Output: []cmdline.Term{
			{
				Name:    "Heat map",
				Meaning: "A letter for each flow of a rail, in the row of its sender and the column of its receiver",
			},
			{Name: "of usual", Meaning: "A flow's figure beside the better quartile of the best rail of similar ports"},
			{Name: "Total", Meaning: "The payload of the flows that ran together, over their common window"},
			{Name: "Jain's fairness", Meaning: "1 if those flows had equal shares, and 1/n if one of n had all"},
			{
				Name: "Verdict",
				Meaning: "The missed rules, the absent hosts and the parts at fault, " +
					"each with its evidence. It comes last",
			},
		},
		Examples: []cmdline.Example{
			{Args: "--hosts='n[01-16]'", Effect: "Check every pair of 16 hosts that run ib_serve"},
			{Args: "audit --hosts='n[01-16]'", Effect: "Name the hosts and ports that are set up unlike the rest"},
			{
				Args:   "watch --hosts='n[01-16]' -D 10 --listen=:9519",
				Effect: "Probe the fabric for ten seconds, or without -D for good, and serve metrics",
			},
			{Args: "host", Effect: "Check this host's adapters and slots before it joins"},
			{
				Args:   "cables --hosts=hosts.txt --topology=ibnetdiscover.txt --topology=tables.txt",
				Effect: "Load every cable of an InfiniBand fabric, and name the bad ones",
			},
			{
				Args:   "pairs --require='bw>=90%median,retransmits==0' --html=fabric.html",
				Effect: "Accept a cluster; start it with srun",
			},
			{
				Args:   "incast --leader=n01 -D 10 --probe",
				Effect: "Load one host from all others, and see what that does to latency; start it with mpirun",
			},
		},
		Statuses: []cmdline.Term{
			{
				Name: "0",
				Meaning: "The fabric was shown to be good. " +
					"Ranks other than 0 always exit with 0, or the launcher would end rank 0 early",
			},
			{Name: "1", Meaning: "The test could not be run"},
			{
				Name: "3",
				Meaning: "The test found fault: a culprit, an absent host or port, a missed rule, " +
					"a flow that failed, a failed check of a host, or a setting that differs and affects traffic",
			},
			{Name: "4", Meaning: "The test was inconclusive; the verdict says what would settle it"},
			{Name: "130, 143", Meaning: "SIGINT or SIGTERM has ended it; it reports what it has"},
		},
	}
}

func patternNames() (names []string) {
	for _, name := range pattern.Names {
		names = append(names, string(name))
	}
	return append(names, string(pattern.Cables), string(pattern.Audit), string(pattern.Host), string(pattern.Watch))
}
