//! Access control for HTTP requests.

use std::net::IpAddr;
use std::sync::Arc;

use axum::http::StatusCode;
use axum::http::header::{AUTHORIZATION, HOST, WWW_AUTHENTICATE};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use super::policy::Policy;
use super::routes::{HEALTH_PATHS, SCRAPE_PATHS};
use crate::config::{Address, PageAccess};
use crate::hostname;

const FOREIGN_HOST: &str = "swarmscope does not answer to this host name; use localhost, or add the name to --web.allowed-hosts\n";
const LOCAL_PAGE: &str = "swarmscope serves its page and API only to its own machine (--web.page local); /metrics is open. \
    Use an SSH tunnel, or add a login with --web.config.file. To open them to all, set SWARMSCOPE_WEB_PAGE=everyone; \
    for the service, in /etc/swarmscope/environment\n";
const NEEDS_TLS: &str = "this port uses TLS; use https://\n";
const CHALLENGE: &str = "Basic realm=\"swarmscope\", charset=\"UTF-8\"";

/// Checks a request's origin, host name and password before it is answered.
pub struct Gate {
    pub policy: Arc<Policy>,
    pub page: PageAccess,
    pub listens_on_loopback: bool,
    /// Host names beyond this machine's own. `*` is any.
    pub allowed_hosts: Vec<String>,
}

/// Where a connection comes from, and whether it uses TLS.
#[derive(Clone, Copy)]
pub struct HttpPeer {
    pub address: IpAddr,
    pub is_on_this_machine: bool,
    pub uses_tls: bool,
}

impl Gate {
    pub async fn refusal(&self, request: &Parts, client: HttpPeer) -> Option<Response> {
        // Health paths are exempt: they show no data, and `swarmscope health` has no certificate or password.
        let is_health = HEALTH_PATHS.contains(&request.uri.path());
        if !client.uses_tls
            && self.policy.tls().is_some()
            && !(is_health && client.is_on_this_machine)
        {
            return Some((StatusCode::BAD_REQUEST, NEEDS_TLS).into_response());
        }
        let is_local_only = self.page == PageAccess::Local
            && !is_health
            && !SCRAPE_PATHS.contains(&request.uri.path())
            && !self.policy.has_login();
        if is_local_only && !client.is_on_this_machine {
            return Some((StatusCode::FORBIDDEN, LOCAL_PAGE).into_response());
        }
        let mut hosts = request.headers.get_all(HOST).into_iter();
        if (is_local_only || self.listens_on_loopback)
            && !hosts.all(|host| self.answers_to(host.to_str().unwrap_or("")))
        {
            return Some((StatusCode::FORBIDDEN, FOREIGN_HOST).into_response());
        }
        if is_health {
            return None;
        }
        let passwords = self.policy.passwords()?;
        match request.headers.get(AUTHORIZATION) {
            Some(header) if passwords.accept(header.as_bytes(), client.address).await => None,
            _ => {
                let body = "give a user and password from swarmscope's --web.config.file\n";
                // The page gets no challenge, since the browser would hold back the 401 and the page would
                // time out.
                let is_from_page =
                    request.headers.get("x-requested-with").is_some_and(|by| by == "swarmscope");
                let challenge = (!is_from_page).then_some([(WWW_AUTHENTICATE, CHALLENGE)]);
                Some((StatusCode::UNAUTHORIZED, challenge, body).into_response())
            }
        }
    }

    /// Checks the `Host` header against DNS rebinding, by which a web page could read a loopback port.
    fn answers_to(&self, header: &str) -> bool {
        if self.allowed_hosts.iter().any(|name| name == "*") {
            return true;
        }
        let Ok(Address { host, .. }) = Address::parse(header) else { return false };
        let is = |name: &str| {
            name.trim_end_matches('.').eq_ignore_ascii_case(host.trim_end_matches('.'))
        };
        let is_own = |own: String| is(&own) || is(&hostname::split(&own).0);
        host.parse::<IpAddr>().is_ok()
            || is("localhost")
            || self.allowed_hosts.iter().any(|name| is(name))
            || is_own(hostname::own())
    }
}

#[cfg(test)]
mod tests {
    use axum::http::Request;

    use super::*;

    const PAGE_PATHS: [&str; 4] = ["/", "/app.js", "/api/v1/board", "/metrics/../api/v1/runs"];

    fn gate(page: PageAccess, policy: Arc<Policy>) -> Gate {
        Gate { policy, page, listens_on_loopback: false, allowed_hosts: vec!["proxy.test".into()] }
    }

    async fn status(gate: &Gate, path: &str, header: (&str, &str), is_local: bool) -> u16 {
        let (request, ()) =
            Request::get(path).header(header.0, header.1).body(()).unwrap().into_parts();
        let client = HttpPeer {
            address: [192, 0, 2, 1].into(),
            is_on_this_machine: is_local,
            uses_tls: false,
        };
        gate.refusal(&request, client).await.map_or(200, |refusal| refusal.status().as_u16())
    }

    #[tokio::test]
    async fn a_local_page_is_for_this_machine_under_its_own_names_and_scrapes_are_for_all() {
        let [local, open] = [PageAccess::Local, PageAccess::Everyone]
            .map(|page| gate(page, Policy::load(None).unwrap()));
        for path in PAGE_PATHS {
            assert_eq!(status(&local, path, ("host", "localhost"), false).await, 403);
            assert_eq!(status(&local, path, ("host", "other.test"), true).await, 403);
            assert_eq!(status(&local, path, ("host", "localhost"), true).await, 200);
            assert_eq!(status(&local, path, ("host", "proxy.test"), true).await, 200);
            assert_eq!(status(&open, path, ("host", "other.test"), false).await, 200);
        }
        for path in ["/metrics?collect[]=cpu", "/sd", "/-/healthy", "/-/ready"] {
            assert_eq!(status(&local, path, ("host", "other.test"), false).await, 200);
        }
    }

    #[tokio::test]
    async fn a_login_gets_a_local_page_from_anywhere() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let users = format!("basic_auth_users:\n  a: {}\n", bcrypt::hash("b", 4).unwrap());
        std::fs::write(&file, users).unwrap();
        let local = gate(PageAccess::Local, Policy::load(Some(file.path().into())).unwrap());
        assert_eq!(status(&local, "/", ("authorization", "Basic YTpi"), false).await, 200);
        assert_eq!(status(&local, "/", ("host", "localhost"), false).await, 401);
    }
}
