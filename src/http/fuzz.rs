//! Fuzzes the request headers that we parse ourselves.

use axum::http::header::ACCEPT_ENCODING;
use axum::http::{HeaderMap, HeaderValue};

use super::passwords::parse_basic;
use super::routes::accepts_gzip;

pub fn run(data: &[u8]) {
    assert!(parse_basic(data).is_none_or(|(user, _)| !user.contains(&b':')));
    if let Ok(value) = HeaderValue::from_bytes(data) {
        let names_gzip = String::from_utf8_lossy(data).to_ascii_lowercase().contains("gzip");
        assert!(names_gzip || !accepts_gzip(&HeaderMap::from_iter([(ACCEPT_ENCODING, value)])));
    }
}
