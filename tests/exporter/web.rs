//! TLS, passwords, host names and headers.

use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tempfile::TempDir;

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::tls::Authority;
use crate::support::{eventually, text, write};

const DATA_ROUTES: [&str; 9] = [
    "/",
    "/metrics",
    "/sd",
    "/api/v1/runs",
    "/api/v1/curve?run=a&metric=b",
    "/api/v1/rounds",
    "/api/v1/nodes",
    "/api/v1/sources",
    "/api/v1/hardware",
];
const TLS: &str = "tls_server_config:\n  cert_file: own.crt\n  key_file: own.key\n";
const MUTUAL: &str = "  client_auth_type: RequireAndVerifyClientCert\n  client_ca_file: ca.crt\n";

struct Site(TempDir);

impl Site {
    fn new(config: &str, authority: &Authority) -> Self {
        let site = Self(tempfile::tempdir().unwrap());
        write(site.file("web.yml"), config);
        site.renew(authority);
        site
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn renew(&self, authority: &Authority) {
        let (certificate, key) = authority.issue();
        for (name, pem) in [("own.crt", certificate), ("own.key", key), ("ca.crt", authority.pem())]
        {
            write(self.file(name), pem);
        }
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = swarmscope(args);
        command.args(["--log.level=debug", "--web.config.file", text(&self.file("web.yml"))]);
        command
    }
}

fn users(password: &str, cost: u32) -> String {
    format!("basic_auth_users:\n  alice: {}\n", bcrypt::hash(password, cost).unwrap())
}

fn status(exporter: &Exporter, path: &str, credentials: &str) -> u16 {
    let header = format!("Authorization: Basic {}\r\n", STANDARD.encode(credentials));
    exporter.request(&format!("GET {path}"), &header).status
}

#[test]
fn every_route_with_data_needs_the_password_and_a_change_takes_effect() {
    let site = Site::new(&users("hunter:2", 4), &Authority::new());
    let exporter = Exporter::start(&mut site.command(&[]));
    std::thread::scope(|scope| {
        for path in DATA_ROUTES {
            let exporter = &exporter;
            scope.spawn(move || {
                let bare = exporter.request(&format!("GET {path}"), "");
                assert!(bare.status == 401 && bare.headers.contains("www-authenticate: basic"));
                let attempts = ["alice:no", "alice:hunter:2", "alice:hunter", "bob:hunter:2"];
                let refused =
                    attempts.map(|credentials| status(exporter, path, credentials) == 401);
                assert_eq!(refused, [true, false, true, true]);
            });
        }
    });
    assert_eq!(exporter.request("GET /-/healthy", "").status, 200);

    write(site.file("web.yml"), "");
    exporter.wait_for_log("turns off TLS or a login");
    assert_eq!(exporter.request("GET /metrics", "").status, 401);
    write(site.file("web.yml"), users("new", 4));
    exporter.wait_for_log("reloaded");
    let now =
        ["alice:hunter:2", "alice:new"].map(|credentials| status(&exporter, "/sd", credentials));
    assert_eq!(now, [401, 200]);
    assert!(!exporter.log().contains("hunter") && !exporter.log().contains("$2"));
}

#[test]
fn bcrypt_runs_once_however_many_scrape_or_guess() {
    let site = Site::new(&users("right", 9), &Authority::new());
    let exporter = Exporter::start(&mut site.command(&["--no-collector.host"]));
    let ticks = || -> u64 {
        let stat = exporter.proc_file("stat");
        stat.split(' ').skip(13).take(2).map(|count| count.parse::<u64>().unwrap()).sum()
    };
    let before = ticks();
    assert_eq!(status(&exporter, "/sd", "alice:right"), 200);
    let one_check = ticks() - before;
    std::thread::scope(|scope| {
        for guess in 0..50 {
            let exporter = &exporter;
            scope
                .spawn(move || assert_eq!(status(exporter, "/sd", &format!("alice:{guess}")), 401));
            assert_eq!(status(exporter, "/sd", "alice:right"), 200);
        }
    });
    assert!(ticks() - before < 20 * one_check.max(1));
}

#[test]
fn mutual_tls_admits_only_the_authoritys_clients_and_follows_a_renewal() {
    let (first, second) = (Authority::new(), Authority::new());
    let site = Site::new(&format!("{TLS}{MUTUAL}"), &first);
    let exporter = Exporter::start(&mut site.command(&[]));
    let address = &exporter.address;
    assert_eq!(first.get(address, "/metrics", Some(first.issue())).unwrap(), 200);
    for path in DATA_ROUTES {
        assert!(first.get(address, path, None).is_err());
        assert!(first.get(address, path, Some(second.issue())).is_err());
        assert_eq!(exporter.request(&format!("GET {path}"), "").status, 400);
    }
    assert_eq!(finish(&mut site.command(&["health", "--web.listen-address", address])).status, 0);

    write(site.file("own.key"), second.issue().1);
    exporter.wait_for_log("keeping the previous configuration");
    assert_eq!(first.get(address, "/sd", Some(first.issue())).unwrap(), 200);
    site.renew(&second);
    eventually(|| exporter.log(), || second.get(address, "/sd", Some(second.issue())).ok());
    assert!(second.get(address, "/sd", Some(first.issue())).is_err());
}

#[test]
fn what_is_not_supported_or_not_safe_is_refused_without_quoting_a_secret() {
    let authority = Authority::new();
    for (config, parts) in [
        (format!("{TLS}  cipher_suites: [TLS_AES_128_GCM_SHA256]"), ["cipher_suites", "line 4"]),
        (format!("{TLS}  key: hunter2"), ["`key`", "does not support"]),
        (
            format!("{TLS}  client_auth_type: RequireAnyClientCert"),
            ["RequireAny", "RequireAndVerifyClientCert"],
        ),
        (format!("{TLS}  min_version: TLS10"), ["TLS10", "TLS12"]),
        (format!("{TLS}  client_ca_file: ca.crt"), ["client_auth_type", "both"]),
        (TLS.replace("own.key", "gone.key"), ["gone.key", "check the path"]),
        (TLS.replace("own.key", "-----BEGIN hunter2"), ["line 3", "PEM text"]),
        ("basic_auth_users: {alice: !!int hunter2}".into(), ["line 1", "tag"]),
        ("rate_limit: {burst: 1}".into(), ["rate_limit", "does not support"]),
        ("http_server_config: {http2: true}".into(), ["http2", "remove"]),
        ("basic_auth_users: {alice: hunter2}".into(), ["alice", "htpasswd"]),
        ("basic_auth_users:\n  alice:hunter2".into(), ["line 2", "format"]),
        ("alice:hunter2".into(), ["tls_server_config", "format"]),
    ] {
        let done = finish(&mut Site::new(&config, &authority).command(&["check"]));
        done.assert_refused(&parts);
        assert!(!done.stderr.contains("hunter2"), "{}", done.stderr);
    }
}

#[test]
fn a_loopback_listener_answers_only_to_its_own_names() {
    let exporter = Exporter::start(&mut swarmscope(&["--web.allowed-hosts=proxy.example:80"]));
    let own = exporter.scrape().labels("node_uname_info", "nodename").remove(0);
    let status = |host: &str| exporter.request("GET /sd", &format!("Host: {host}\r\n")).status;
    for host in ["localhost:21900", "LOCALHOST.", "[::1]:1", "192.0.2.1", "Proxy.example", &own] {
        assert_eq!(status(host), 200, "{host}");
    }
    for host in ["other.example", "localhost.other.example", &format!("{own}.other.example"), "a b"]
    {
        assert_eq!(status(host), 403, "{host}");
    }
    let page = exporter.request("GET /", "Origin: http://other.example\r\n").headers;
    assert!(page.contains("content-security-policy: default-src 'none'"));
    assert!(!page.contains("access-control-") && !exporter.log().contains("WARN"));
}

#[test]
fn listening_everywhere_warns_once_unless_there_is_a_login() {
    for (config, warnings) in
        [(TLS.to_owned(), 1), (format!("{TLS}{MUTUAL}"), 0), (users("a", 4), 0)]
    {
        let site = Site::new(&config, &Authority::new());
        let exporter = Exporter::start(&mut site.command(&["--web.listen-address=0.0.0.0:0"]));
        exporter.wait_for_log("host: up");
        assert_eq!(exporter.log().matches("--web.config.file").count(), warnings);
        let scheme = if config.starts_with(TLS) { "https" } else { "http" };
        assert!(exporter.log().contains(&format!("its page at {scheme}://127.0.0.1:")));
    }
}
