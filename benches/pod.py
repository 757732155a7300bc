"""The memory of the chart's pod, which is the exporter and its relay, on a large node."""

import asyncio
import threading
import time
from pathlib import Path
from types import SimpleNamespace

from grpclib.const import Cardinality, Handler
from grpclib.encoding.base import CodecBase
from grpclib.server import Server, Stream
from harness import Lab, eventually
from measure import judge, peak_mib, swarmscope

PODS, GPUS = 100, 8
CGROUP_FILES = {
    "cpu.max": "200000 100000\n",
    "cpu.stat": "usage_usec 5000\nnr_periods 4\nnr_throttled 0\nthrottled_usec 0\n",
    "memory.current": "1000000\n",
    "memory.events": "oom_kill 0\n",
    "memory.max": "8000000\n",
    "memory.stat": "inactive_file 1000\n",
}


class RawBytes(CodecBase):
    __content_subtype__ = "proto"

    def encode(self, message: bytes, _type: object) -> bytes:
        return message

    decode = encode


def field(number: int, value: bytes) -> bytes:
    """One protobuf field of under 128 bytes."""
    assert len(value) < 128
    return bytes([number << 3 | 2, len(value)]) + value


def serve_kubelet(socket: Path, pods: bytes) -> None:
    async def answer(stream: Stream) -> None:
        await stream.recv_message()
        await stream.send_message(pods)

    async def serve() -> None:
        routes = {
            "/v1.PodResourcesLister/List": Handler(answer, Cardinality.UNARY_UNARY, bytes, bytes)
        }
        server = Server([SimpleNamespace(__mapping__=lambda: routes)], codec=RawBytes())
        await server.start(path=str(socket))
        await server.wait_closed()

    threading.Thread(target=asyncio.run, args=[serve()], daemon=True).start()


def add_pod(root: Path, number: int) -> bytes:
    """Makes its cgroups and its links to logs, and returns it as the kubelet lists it."""
    name, pod = (
        f"trainer-{number}",
        root / f"sys/fs/cgroup/kubepods.slice/kubepods-pod{number}_a.slice",
    )
    folders = [pod]
    for container, id_ in (("main", f"{number:063}a"), ("sidecar", f"{number:063}b")):
        folders.append(pod / f"cri-containerd-{id_}.scope")
        link = root / f"var/log/containers/{name}_ml_{container}-{id_}.log"
        link.symlink_to(f"/var/log/pods/ml_{name}_{number}-a/{container}/0.log")
    for folder in folders:
        folder.mkdir(parents=True)
        for file, content in {**CGROUP_FILES, "cgroup.procs": "1\n"}.items():
            (folder / file).write_text(content)
    gpu = field(1, b"nvidia.com/gpu") + field(2, b"GPU-fa4e0000-0000-4000-8000-%012d" % number)
    container = field(1, b"main") + (field(2, gpu) if number < GPUS else b"")
    return field(1, field(1, name.encode()) + field(2, b"ml") + field(3, container))


def pod(lab: Lab) -> None:
    """8 stand-in GPUs and 100 made-up pods, with this machine's /proc, for 30 scrapes"""
    root, copies, socket = (lab.folder / name for name in ("root", "relay", "kubelet.sock"))
    (root / "var/log/containers").mkdir(parents=True)
    copies.mkdir()
    serve_kubelet(socket, b"".join(add_pod(root, number) for number in range(PODS)))
    for name in ("block", "bus", "class", "devices"):
        (root / "sys" / name).symlink_to(f"/sys/{name}")
    relay = lab.start(lab.binary, "relay", copies, f"--path.pod-resources={socket}")
    paths = {"rootfs": root, "sysfs": root / "sys", "pod-resources": copies / "pod-resources"}
    flags = [f"--path.{name}={path}" for name, path in paths.items()]
    exporter = swarmscope(lab, *flags, "--gpu.dcgm-names", env=lab.gpus())
    eventually(lambda: exporter.count('swarmscope_job_info.*name="trainer') == PODS)
    eventually(lambda: exporter.count("swarmscope_job_gpu_info") == GPUS)
    for _ in range(30):
        exporter.scrape()
        time.sleep(0.5)
    own, relays = peak_mib(exporter.process), peak_mib(relay)
    print(f"  exporter {own:.1f} MiB with {exporter.count()} series, relay {relays:.1f} MiB")
    judge("Together", own + relays, own + relays < 32, "must be under 32", " MiB")
