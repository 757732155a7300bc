"""What the shipped rules cost a real Prometheus."""

import http.server
import json
import re
import socket
import threading
import time
from statistics import median

import inputs
from cluster import HOT
from harness import CURRENT_BIN, ROOT, SHIPPED_SECONDS, Lab
from measure import judge, peak_mib, swarmscope

NODES = 1000
SLOW = 7
# Longer than the 2-minute windows over nodes' series, which decide the cost.
MINUTES = 3
MAX_SECONDS = 2


def simulate_nodes(lab: Lab) -> int:
    """Serves /N as node N: a real scrape, cut to the families that the rules read."""
    rules = "".join(file.read_text() for file in (ROOT / "prometheus/rules").iterdir())
    read, tree = set(re.findall(r"\w+", rules)), inputs.host_tree(lab.folder, 64)
    pages = []
    for state in ("", f"[all]\n{HOT}"):
        lines = swarmscope(lab, *tree, env=lab.gpus(state, f"gpus{len(pages)}")).text().splitlines()
        lines = [line for line in lines if re.split("[{ ]", line)[0] in read]
        kept = [line for line in lines if "mode=" not in line or 'mode="idle"' in line]
        pages.append("\n".join(kept).replace(f'"{socket.gethostname()}', '"HOSTNAME') + "\n")
    lab.stop_all()

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self) -> None:
            node = int(self.path[1:])
            page = pages[node == SLOW].replace("HOSTNAME", f"node-{node}").encode()
            head = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\n"
            self.wfile.write(head + b"Content-Length: %d\r\n\r\n%s" % (len(page), page))

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    # Prometheus drops its connections when it is stopped.
    server.handle_error = lambda *_: None
    server.socket.listen(NODES)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.server_port


def rules2(lab: Lab) -> None:
    """the same as `rules`, on Debian 12's Prometheus 2"""
    rules(lab, "prometheus")


def rules(lab: Lab, program: str = str(CURRENT_BIN / "prometheus")) -> None:
    """1,000 nodes with 64 CPUs and 8 GPUs each, and one straggler, at intervals of 15 s"""
    target = f"127.0.0.1:{simulate_nodes(lab)}"
    flags = f"--nodes {NODES} --rounds 3 --live-rounds 999 --round-seconds 30 --straggler {SLOW}"
    lab.swarmscope("--manta.address", lab.manager(flags)[0], port=21900)
    folder = lab.shipped_prometheus_folder(seconds=SHIPPED_SECONDS)
    labels = ({"instance": f"node-{n}", "__metrics_path__": f"/{n}"} for n in range(NODES))
    groups = [{"targets": [target], "labels": own} for own in labels]
    (folder / "targets/simulated.json").write_text(json.dumps(groups))
    prometheus = lab.prometheus(folder, program=program)
    time.sleep(MINUTES * 60)

    seconds: dict[str, list[float]] = {}
    intervals: dict[str, float] = {}
    for _ in range(5):
        time.sleep(SHIPPED_SECONDS)
        for group in prometheus.api("rules")["groups"]:
            assert all(rule["health"] == "ok" for rule in group["rules"])
            seconds.setdefault(group["name"], []).append(group["evaluationTime"])
            intervals[group["name"]] = group["interval"]
    causes = prometheus.table("swarmscope:straggler:cause", "hostname", "cause")
    assert list(causes) == [(f"node-{SLOW}", "gpu_thermal")], causes
    assert list(prometheus.table("swarmscope:run:gpus", "run").values()) == [8 * NODES]
    (scraped,) = prometheus.table("sum(scrape_samples_scraped)").values()
    (recorded,) = prometheus.table('count({__name__=~"swarmscope:.*"})').values()
    memory = peak_mib(lab.processes[-1])
    print(f"  {scraped:.0f} series scraped, {recorded:.0f} recorded; Prometheus {memory:.0f} MiB")
    took = {name: median(times) for name, times in seconds.items()}
    for name, interval in intervals.items():
        print(f"  {name}: {took[name]:.2f} s, every {interval:.0f} s")
    print(f"  all groups once: {sum(took.values()):.2f} s")
    total = sum(took[name] * SHIPPED_SECONDS / interval for name, interval in intervals.items())
    judge("all rules, for each 15 s", total, total <= MAX_SECONDS, "must be at most 2", " s")
