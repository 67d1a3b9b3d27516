package report

import (
	"fmt"
	"strings"
	"testing"
)

func gate(t *testing.T, before, after string, options ...string) outcome {
	t.Helper()
	return ibReport(before, append([]string{"compare", "--fail-worse=3%", "-", save(t, "new", after)}, options...)...)
}

func TestAPassNamesItsStandardAndWhatWasNotTested(t *testing.T) {
	gate(t, tables(100), tables(100)).expect(t, 0, "!warning",
		"Passed: with 95% confidence, none of these figures is worse than OLD's by more than 3%.",
		"Not tested: whether OLD itself is good; counters, and figures other than bw.")
	gate(t, recordsOf(100), recordsOf(100, `"firmware":"1"`, `"firmware":"2"`)).expect(t, 0, "differ in: firmware.")
}

func TestAFailedRunOfNewIsAFault(t *testing.T) {
	for i, failure := range []string{
		" Port number 1 state is Down\n Couldn't set the link layer\n Couldn't get context for the device\n",
		" IB device mlx5_9 not found\n Unable to find the Infiniband/RoCE device\n",
		"Couldn't connect to 192.0.2.2:18515\nUnable to open file descriptor for socket connection\n",
		"Couldn't allocate MR\nfailed to create mr\nFailed to create MR\n Couldn't create IB resources\n",
		"Failed to modify QP 7 to RTR\n Unable to Connect the HCA's through the link\n",
		"ethernet_read_keys: Couldn't read remote address\n Unable to read to socket/rdma_cm\n",
		"Unexpected CM event bl blka 8\n Unable to perform rdma_client function\n",
		"Error: BW result is below bw limit\n",
		"run.sh: line 3: 4242 Segmentation fault      (core dumped) ib_write_bw b\n",
		"run.sh: line 3: 4242 Killed                  ib_write_bw b\n",
		"bash: ib_write_bw: command not found\n",
		"pdsh@a: n2: ssh exited with exit code 255\n",
		"ib_write_bw: there is no device mlx5_9\n",
		"ib_write_bw: missed --require bw>=200Gb/s\n",
		upTo(table(100), " local address"),
		upTo(table(100), " #bytes"),
		upTo(table(100, " TX depth        : 128\n", ""), " #bytes"),
		upTo(table(100), " 65536"),
		upTo(table(100), " 65536") + " Completion with error at client\n",
		"{\n\"test_info\": {\"test\": \"RDMA_Write_BW_Test\"},\n\"failure\": \"it \\\"died\\\"\"\n}\n",
		`{"schema":1,"type":"failure","run":"later","reason":"no device"}` + "\n",
	} {
		t.Run(fmt.Sprintf("%d %.30s", i, failure), func(t *testing.T) {
			for _, after := range []string{tables(100) + failure, failure + tables(100), failure} {
				gate(t, tables(100), after).expect(t, 3, "a run of NEW failed")
			}
			gate(t, on("n1", tables(100)), on("n1", tables(100)+failure)).expect(t, 3, "a run of NEW failed")
			ibReport(tables(100), "compare", "--fail-worse=3%", "-", folder(t, tables(100), failure)).expect(t, 3)
			gate(t, tables(100)+failure, tables(100)).expect(t, 0, "what OLD failed to measure")
		})
	}
}

func TestARunThatNeverBeganKeepsTheGateOpen(t *testing.T) {
	for _, message := range []string{
		rule + " Using SRQ only avavilible in SEND / SEND_IMM tests.", rule + "Duration mode doesn't work with events.",
		"please check that DURATION > 2*MARGIN", " --data_validation requires RC connection type",
		"Post list is supported in BW tests only", " XRC not detected in libibverbs",
		"Host key verification failed.", "command terminated with exit code 137",
	} {
		gate(t, tables(100), table(100)+message+"\n"+table(100.1)).expect(t, 4, "may be the error of a run")
	}
	gate(t, tables(100), tables(100)+"exit status 0\n").expect(t, 0, "!warning")
}

func TestARowWithoutFiguresIsNamed(t *testing.T) {
	for _, row := range []string{"8 5000 N/A N/A N/A", "8 5000 - - -", "8 5000 45,00 45,00 0,09"} {
		log := table(100, " 65536 ", " "+row+"\n 65536 ")
		for _, log := range []string{log, on("n1", log)} {
			ibReport(log, "show", "-").expect(t, 0, "stdin:16: this row is cut off or broken", "100.0")
		}
	}
	ibReport(table(100)+"5 8 runs\n", "show", "-").expect(t, 0, "!warning")
}

func TestWarningsInALogAreNoFailures(t *testing.T) {
	const warnings = "Conflicting CPU frequency values detected: 1200 != 3000. CPU Frequency is not max.\n" +
		"Warning: Failed to migrate memory to node 1\n Unable to validata PKey Index, changing to 0\n" +
		"ib_write_bw: --cpu_util has no effect without -D\nLast login: Monday\n"
	gate(t, tables(100), warnings+tables(100)+warnings).expect(t, 0, "!warning")
}

// Each side's output reaches a shared file in pieces, so the client's last rule may follow the server's table.
func TestBothSidesInOneFilePass(t *testing.T) {
	var log string
	for _, gbps := range steadyGbps {
		number := packets.Load() + 1
		client := strings.TrimSuffix(table(gbps), rule)
		packets.Store(number - 1)
		server := table(gbps, "local", "remote", "remote", "local", " TX depth        : 128\n", "")
		log += client + "* Waiting for client to connect... *\n" + server + rule
	}
	gate(t, log, log).expect(t, 0, "5+5", "!warning")
}

func TestTheGateOnWhatItHasNotSeen(t *testing.T) {
	const small, otherPeer, thirdPeer = "1024[B]", "02:03\n", "02:04\n"
	cluster := on("n1", tables(100)) + on("n2", tables(100))
	peers := tables(100) + tables(100, "02:02\n", otherPeer)
	sweep := []string{`"--repeat=5"`, `"--repeat=5","--sizes=64,128"`}
	for name, c := range map[string]struct {
		before, after string
		status        int
		want          string
	}{
		"half the speed, unsteadily": {table(100), table(55) + table(41), 4, "may be worse by"},
		"some runs drifted":          {tables(100), table(100) + tables(45, "4096[B]", small), 3, "(NEW: mtu 1024)"},
		"they drifted at no cost":    {tables(100), tables(100) + tables(100, "4096[B]", small), 0, "differ in: mtu"},
		"all runs drifted":           {tables(100), tables(100, "4096[B]", small), 4, "mtu 4096 → 1024"},
		"one host's runs drifted":    {cluster, cluster + on("n2", tables(45, "4096[B]", small)), 3, "n2, mtu 1024"},
		"the GPU is not used": {
			tables(100, rule+"    ", "initializing CUDA\n"+rule), tables(100), 4, "CUDA → host",
		},
		"runs went to a third peer": {peers, peers + tables(9, "02:02\n", thirdPeer), 4, "matches no run of OLD"},
		"a peer vanished": {
			peers, tables(100) + tables(100, "02:02\n", thirdPeer), 4, "lacks ib_write_bw, peer_gid",
		},
		"a host vanished": {cluster, on("n1", tables(100)), 4, "NEW lacks ib_write_bw, n2"},
		"another took its place": {
			cluster, on("n1", tables(100)) + on("n3", tables(100)), 4, "lacks ib_write_bw, n2",
		},
		"a host was added": {
			cluster, cluster + on("n3", tables(100)), 0, "what only NEW has (ib_write_bw, n3)",
		},
		"one standard for all hosts": {tables(100), cluster + on("n3", tables(80)), 3, "(NEW: n3)"},
		"a row is cut off": {
			tables(100), tables(100) + upTo(table(45), "5.00 \t") + "\n", 4, "could not be read",
		},
		"a row is garbled": {
			tables(100), tables(100) + table(45, "45.00 \t", "4?.00 \t"), 4, "could not be read",
		},
		"a table has no end": {tables(100), strings.TrimSuffix(tables(100), rule), 4, "lacks its closing line"},
		"an unknown error": {
			tables(100), tables(100) + "Failed to load it\n", 4, "may be the error of a run",
		},
		"a server waits in vain": {
			cluster, cluster + "n3: * Waiting for client to connect... *\n", 4, "no client came",
		},
		"a record is broken": {recordsOf(100), recordsOf(100) + "{\"sch\n", 4, "new:7: this record is cut off"},
		"OLD may have had that size": {
			tables(100) + table(9, " 5000 ", " "), tables(100) + table(9, "65536", "8"), 4, "part of OLD",
		},
		"killed between sizes": {recordsOf(100), recordsOf(100) + recordsOf(100, sweep...), 3, "it was killed"},
		"a result is cut short": {
			recordsOf(100), recordsOf(100, `t":5,"m`, `t":5,"cut_short":true,"m`), 3, "interrupted",
		},
		"a rule was missed": {
			recordsOf(100), recordsOf(100, `"gbps"`, `"checks":[{"rule":"x"}],"gbps"`), 3, "--require x",
		},
		"the percentiles are gone": {p50(1000, 1001), runOf("ib_read_lat", 1) +
			repeats(`"latency_ns":{"mean":%v}`, 2, []float64{1000, 1001}), 4, "NEW lacks p99"},
	} {
		t.Run(name, func(t *testing.T) { gate(t, c.before, c.after).expect(t, c.status, c.want) })
	}
	ibReport(tables(100), "compare", "--fail-worse=3%", "-", folder(t, tables(100), "")).expect(t, 4, "it is empty")
}

func TestRunsThatDriftedBeyondAnyStandardCount(t *testing.T) {
	before := on("n1", tables(100)) + on("n2", tables(100))
	fewer := on("n1", tables(100)) + on("n2", table(100)+table(100.1))
	for name, drifted := range map[string]string{
		"tool":      on("n2", tables(45, "RDMA_Write", "RDMA_Read")),
		"direction": on("n2", tables(45, "Write BW", "Write Bidirectional BW")),
		"size":      on("n2", tables(45, "65536", "4096")),
		"host":      on("n3", tables(45)),
	} {
		t.Run(name, func(t *testing.T) {
			gate(t, before, fewer+drifted).expect(t, 4, "2 of 5 for ib_write_bw, n2", "had the wrong settings")
			gate(t, before, before+drifted).expect(t, 0, "what only NEW has")
		})
	}
	gate(t, before, fewer).expect(t, 0)
}

func TestALaterFailureHidesNoEarlierResult(t *testing.T) {
	const failure = `{"schema":1,"type":"failure","run":"later","tool":"ib_read_lat","reason":"no device"}` + "\n"
	ibReport(recordsOf(100)+failure, "show", "-").expect(t, 0, "64 B 5 100.0", "stdin:7: the run failed: no device")
	ibReport(recordsOf(100)+`{"schema":1,"ty`+failure, "html", "-").expect(t, 0, ">100.0<", "no device", "cut off")
}
