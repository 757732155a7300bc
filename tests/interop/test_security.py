"""A real Prometheus scraping over mutual TLS with a password, as docs/security.md sets it up."""

import json
import re
import subprocess

import pytest
from harness import BINARY, ROOT, eventually

# The password "secret", in the form that htpasswd writes.
HASH = "$2y$05$abcdefghijklmnopqrstuuOQiyCxlgf/oeuTqixKmWdcYUh4Hjl0a"


def make_certificates(folder):
    def make(name, *flags):
        key = ["-newkey", "rsa:2048", "-nodes", "-keyout", f"{name}.key", "-subj", f"/CN={name}"]
        command = ["openssl", "req", "-x509", *key, "-out", f"{name}.crt", *flags]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    make("ca")
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"]
    make("stranger", *leaf)
    for name in ("node", "prometheus"):
        make(name, *leaf, "-CA", "ca.crt", "-CAkey", "ca.key")


def test_only_the_right_certificate_and_password_scrape(lab):
    web, scrape = re.findall(r"```yaml\n([^`]*)```", (ROOT / "docs/security.md").read_text())
    make_certificates(lab.folder)
    (lab.folder / "web.yml").write_text(web.replace("$2y$10$...", HASH))
    (lab.folder / "password").write_text("secret\n")
    (lab.folder / "wrong").write_text("guess\n")
    subprocess.run(["promtool", "check", "web-config", lab.folder / "web.yml"], check=True)
    lab.swarmscope("--web.config.file", lab.folder / "web.yml", port=21900)

    job = (
        scrape.split("scrape_configs:\n")[1]
        + "    static_configs: [{targets: ['127.0.0.1:21900']}]\n"
    )
    jobs = {
        "right": job,
        "password": job.replace("password_file: password", "password_file: wrong"),
        "certificate": job.replace("prometheus.", "stranger."),
        "plain": job.replace("scheme: https", "scheme: http"),
    }
    text = "".join(
        own.replace("job_name: swarmscope", f"job_name: {name}") for name, own in jobs.items()
    )
    (lab.folder / "prometheus.yml").write_text(
        f"global: {{scrape_interval: 2s}}\nscrape_configs:\n{text}"
    )
    prometheus = lab.prometheus(lab.folder)
    eventually(lambda: prometheus.table("up", "job") == {name: name == "right" for name in jobs})
    errors = {
        one["scrapePool"]: one["lastError"] for one in prometheus.api("targets")["activeTargets"]
    }
    assert "401" in errors["password"] and "400" in errors["plain"], json.dumps(errors)
    assert list(prometheus.table("node_load1", "job")) == ["right"]


@pytest.mark.parametrize(
    "password, message", [("secret", "rule_files"), ("guess", "refused the query")]
)
def test_why_logs_in_to_a_prometheus(lab, password, message):
    (lab.folder / "web.yml").write_text(f"basic_auth_users: {{alice: {HASH}}}")
    (lab.folder / "prometheus.yml").write_text("")
    flags = [
        "--config.file=prometheus.yml",
        "--web.config.file=web.yml",
        "--storage.tsdb.path=data",
    ]
    server = lab.start("prometheus", *flags, "--web.listen-address=127.0.0.1:9090", cwd=lab.folder)
    eventually(lambda: "ready to receive" in server.log.read_text())
    command = [BINARY, "why", "--prometheus.user=alice"]
    done = subprocess.run(
        command, env={"PROMETHEUS_TOKEN": password}, capture_output=True, text=True
    )
    assert message in done.stderr
