//! Who gets an answer.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use super::policy::Policy;
use super::routes::HEALTH_PATHS;
use crate::config::Address;
use crate::hostname;

const FOREIGN_HOST: &str = "swarmscope does not answer to this host name; use localhost, or add the name to --web.allowed-hosts\n";
const NEEDS_TLS: &str = "this port uses TLS; use https://\n";
const CHALLENGE: &str = "Basic realm=\"swarmscope\", charset=\"UTF-8\"";

/// Checks a request's host name and password before it is answered.
pub struct Gate {
    pub policy: Arc<Policy>,
    /// Host names beyond this machine's own, or `None` if any will do.
    pub allowed_hosts: Option<Vec<String>>,
}

/// Where a connection comes from, and whether it uses TLS.
#[derive(Clone, Copy)]
pub struct Client {
    pub address: IpAddr,
    pub is_on_this_machine: bool,
    pub uses_tls: bool,
}

impl Gate {
    pub async fn refusal(&self, request: &Parts, client: Client) -> Option<Response> {
        // They show no data, and `swarmscope health` has no certificate or password.
        let is_health = HEALTH_PATHS.contains(&request.uri.path());
        if !client.uses_tls
            && self.policy.tls().is_some()
            && !(is_health && client.is_on_this_machine)
        {
            return Some((StatusCode::BAD_REQUEST, NEEDS_TLS).into_response());
        }
        let mut hosts = request.headers.get_all(HOST).into_iter();
        if !hosts.all(|host| self.answers_to(host.to_str().unwrap_or(""))) {
            return Some((StatusCode::FORBIDDEN, FOREIGN_HOST).into_response());
        }
        let passwords = self.policy.passwords().filter(|_| !is_health)?;
        match request.headers.get(AUTHORIZATION) {
            Some(header) if passwords.accept(header.as_bytes(), client.address).await => None,
            _ => {
                let body = "give a user and password from swarmscope's --web.config.file\n";
                // A browser hides a challenged request from the page, which would see only silence.
                let is_from_page =
                    request.headers.get("x-requested-with").is_some_and(|by| by == "swarmscope");
                let challenge = (!is_from_page).then_some([(WWW_AUTHENTICATE, CHALLENGE)]);
                Some((StatusCode::UNAUTHORIZED, challenge, body).into_response())
            }
        }
    }

    /// A web page can point its own name at loopback, and so read a port that trusts the machine.
    fn answers_to(&self, header: &str) -> bool {
        let Some(allowed) = &self.allowed_hosts else { return true };
        let Ok(Address { host, .. }) = Address::parse(header) else { return false };
        let is = |name: &str| {
            name.trim_end_matches('.').eq_ignore_ascii_case(host.trim_end_matches('.'))
        };
        let is_own = |own: String| is(&own) || is(&hostname::split(&own).0);
        host.parse::<IpAddr>().is_ok()
            || is("localhost")
            || allowed.iter().any(|name| is(name))
            || is_own(hostname::own())
    }
}
