//! Tokens, profiles and TLS.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use tonic::Code;
use tonic::transport::{Certificate, Identity, ServerTlsConfig};

use crate::support::exporter::{Exporter, finish, swarmscope};
use crate::support::manager::{Manager, TOKEN};
use crate::support::tls::Authority;
use crate::support::{text, write};

fn jwt(seconds_left: i64) -> String {
    let expiry =
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64 + seconds_left;
    let claims =
        base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(format!(r#"{{"exp":{expiry}}}"#));
    format!("header.{claims}.signature")
}

#[test]
fn a_refused_token_is_reported_as_that_and_a_replaced_file_is_picked_up() {
    let (manager, folder) = (Manager::start(None), tempfile::tempdir().unwrap());
    let file = folder.path().join("token");
    write(&file, "stale-secret\n");
    let exporter = Exporter::start(&mut manager.command(&[
        "--log.level=debug",
        "--manta.token-file",
        text(&file),
    ]));
    exporter.wait_for("swarmscope_source_up source=manta", 0.0);
    manager.wait_for_polls(1);
    write(&file, format!("\u{feff}Bearer {TOKEN}\r\n"));
    exporter.wait_for_log("manta: up");
    assert_eq!(exporter.log().matches("refused the token from").count(), 1);

    manager.world().refusals.insert("swarms/statuses", Code::Internal);
    exporter.wait_for_log("answered Internal");
    assert!(!exporter.log().contains("secret"), "{}", exporter.log());
}

#[test]
fn a_token_is_refreshed_before_it_expires_and_only_then() {
    let (manager, old, new) = (Manager::start(None), jwt(100), jwt(10_000));
    manager.world().tokens = vec![old.clone(), new.clone()];
    let exporter = Exporter::start(manager.command(&[]).env("MANTA_TOKEN", &old));
    exporter.wait_for_log("manta: up");
    manager.world().tokens = vec![new];
    manager.wait_for_polls(2);
    exporter.scrape().assert("swarmscope_source_errors_total source=manta 0");
    assert_eq!(manager.world().calls_with("users/refresh"), 1);
}

#[test]
fn check_names_a_missing_or_expired_token_and_a_dead_manager() {
    let mut manager = Manager::start(None);
    let check = |manager: &Manager, token: &str| {
        finish(manager.command(&["check"]).env("MANTA_TOKEN", token))
    };
    assert_eq!(check(&manager, TOKEN).status, 0);
    assert!(check(&manager, "").stdout.contains("--manta.token-file"));
    assert!(check(&manager, &jwt(-5)).stdout.contains("which has expired"));
    manager.stop();
    let failed = check(&manager, TOKEN);
    assert_eq!(failed.status, 1);
    assert!(
        failed.stdout.contains("refused") && failed.stdout.contains("--manta.address"),
        "{}",
        failed.stdout
    );
}

#[test]
fn a_profile_gives_address_and_token_but_not_to_another_host() {
    let (manager, home) = (Manager::start(None), tempfile::tempdir().unwrap());
    let profile = |name: &str, host: &str, token: &str| {
        let content = format!(
            "\u{feff}token = \"{token}\"\r\nhost = \"{host}\"\r\nport = {}\r\nname = \"x\"\r\n",
            manager.port
        );
        write(home.path().join(format!(".manta/sdk/{name}.toml")), content);
    };
    let named = |name| {
        finish(
            swarmscope(&["check", "--no-collector.gpu", "--manta.profile", name])
                .env("HOME", home.path()),
        )
    };
    profile("lab", "127.0.0.1", TOKEN);
    assert!(named("lab").stdout.contains("manta        ok"));
    profile("blank", "127.0.0.1", "<your token>");
    named("blank").assert_refused(&["blank.toml", "no token"]);
    named("missing").assert_refused(&["missing.toml", "--manta.profile"]);

    write(home.path().join(".manta/sdk/active"), "lab\n");
    let by_address = || finish(manager.command(&["check"]).env("HOME", home.path())).status;
    assert_eq!(by_address(), 0);
    profile("lab", "elsewhere.invalid", "elsewhere-token");
    assert_eq!((by_address(), manager.world().calls_with("elsewhere-token")), (1, 0));
}

#[test]
fn tls_checks_the_manager_and_mutual_tls_needs_our_certificate() {
    let ca = Authority::new();
    let (certificate, key) = ca.issue();
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("ca", ca.pem()),
        ("other", Authority::new().pem()),
        ("cert", certificate.clone()),
        ("key", key.clone()),
    ];
    files.iter().for_each(|(name, pem)| write(folder.path().join(name), pem.replace('\n', "\r\n")));
    let check = |manager: &Manager, flags: &[&str]| {
        finish(
            manager
                .command(&["check"])
                .args(flags)
                .env("MANTA_TOKEN", TOKEN)
                .current_dir(folder.path()),
        )
    };

    let server = ServerTlsConfig::new().identity(Identity::from_pem(certificate, key.clone()));
    let plain_tls = Manager::start(Some(server.clone()));
    assert_eq!(check(&plain_tls, &["--manta.ca-file=ca"]).status, 0);
    assert!(
        check(&plain_tls, &["--manta.ca-file=other"]).stdout.contains("invalid peer certificate")
    );
    assert!(check(&plain_tls, &[]).stdout.contains("https://"));
    check(&plain_tls, &["--manta.ca-file=key"]).assert_refused(&["holds no certificate"]);
    check(&plain_tls, &["--manta.ca-file=ca", "--manta.cert-file=cert"])
        .assert_refused(&["key-file"]);

    let mutual = Manager::start(Some(server.client_ca_root(Certificate::from_pem(ca.pem()))));
    assert_eq!(
        check(&mutual, &["--manta.ca-file=ca", "--manta.cert-file=cert", "--manta.key-file=key"])
            .status,
        0
    );
    let refused = check(&mutual, &["--manta.ca-file=ca"]);
    assert!(
        refused.status == 1 && refused.stdout.contains("--manta.cert-file"),
        "{}",
        refused.stdout
    );
}
