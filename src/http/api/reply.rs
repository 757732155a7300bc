//! Builds API replies, with ETag revalidation and gzip.

use std::hash::{DefaultHasher, Hasher};
use std::io::Read;

use axum::body::Body;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, ETAG, IF_NONE_MATCH, VARY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use flate2::Compression;
use flate2::bufread::GzEncoder;
use serde::Serialize;

use crate::http::routes::accepts_gzip;

pub const JSON: &str = "application/json";
/// In bytes. A shorter reply fits into one packet uncompressed.
const SHORTEST_COMPRESSED: usize = 1024;

/// An error reply's status and message.
pub type Refusal = (StatusCode, String);
/// The text of a JSON value.
pub type JsonReply = Result<Vec<u8>, Refusal>;

pub fn as_json(view: impl Serialize) -> JsonReply {
    Ok(serde_json::to_vec(&view).expect("views hold only plain values"))
}

pub fn respond(answer: JsonReply, request: &HeaderMap) -> Response {
    let json = match answer {
        Ok(json) => json,
        Err(refusal) => return refuse(refusal),
    };
    let mut hasher = DefaultHasher::new();
    hasher.write(&json);
    let tag = format!("\"{:016x}\"", hasher.finish());
    let mut known = request.get_all(IF_NONE_MATCH).iter().filter_map(|tags| tags.to_str().ok());
    let is_known = known.any(|tags| tags.contains(&tag) || tags == "*");
    // Weak, because the plain and the compressed form share it.
    let tag = [(ETAG, format!("W/{tag}"))];
    let caching = [(CACHE_CONTROL, "private, no-cache"), (VARY, "accept-encoding")];
    if is_known {
        return (StatusCode::NOT_MODIFIED, tag, caching).into_response();
    }
    let kind = [(CONTENT_TYPE, JSON), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    if json.len() < SHORTEST_COMPRESSED || !accepts_gzip(request) {
        return (tag, caching, kind, json).into_response();
    }
    let mut packed = Vec::new();
    let mut encoder = GzEncoder::new(json.as_slice(), Compression::fast());
    encoder.read_to_end(&mut packed).expect("memory can always be read");
    (tag, caching, kind, [(CONTENT_ENCODING, "gzip")], packed).into_response()
}

pub fn refuse((status, why): Refusal) -> Response {
    (status, streamed(JSON, serde_json::json!({"error": why}).to_string().into())).into_response()
}

/// A reply that must not be cached.
pub fn streamed(content_type: &'static str, body: Body) -> Response {
    let headers = [
        (CONTENT_TYPE, content_type),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    (headers, body).into_response()
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderName;
    use axum::http::header::ACCEPT_ENCODING;
    use flate2::read::GzDecoder;
    use http_body_util::BodyExt;

    use super::*;

    fn ask(view: impl Serialize, header: HeaderName, value: &str) -> Response {
        respond(as_json(view), &HeaderMap::from_iter([(header, value.parse().unwrap())]))
    }

    #[tokio::test]
    async fn an_answer_is_compressed_when_asked_and_sent_again_only_once_it_differs() {
        let long = vec![7; SHORTEST_COMPRESSED];
        assert!(!ask(&long, ACCEPT_ENCODING, "br").headers().contains_key(CONTENT_ENCODING));
        let (head, body) = ask(&long, ACCEPT_ENCODING, "gzip").into_parts();
        assert_eq!(head.headers[CONTENT_ENCODING], "gzip");
        assert_eq!(head.headers[CONTENT_TYPE], JSON);
        let packed = body.collect().await.unwrap().to_bytes();
        let unpacked: Vec<i32> = serde_json::from_reader(GzDecoder::new(&*packed)).unwrap();
        assert_eq!(unpacked, long);

        let tag = head.headers[ETAG].to_str().unwrap();
        assert_eq!(ask(&long, IF_NONE_MATCH, &format!("\"other\", {tag}")).status(), 304);
        assert_eq!(ask([8], IF_NONE_MATCH, tag).status(), 200);
    }
}
