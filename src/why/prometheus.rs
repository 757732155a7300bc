//! Instant queries to a Prometheus, or to a store with its API.

use std::collections::BTreeMap;

use hyper::{Method, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::config::Endpoint;
use crate::io::http_client::{HttpClient, Service};
use crate::metrics::excerpt;

const CHECK_ADDRESS: &str = "check that Prometheus runs there, or pass --prometheus.address";
const PROMETHEUS: Service =
    Service { serves: "Prometheus's API", if_unreachable: CHECK_ADDRESS, if_other: CHECK_ADDRESS };

/// A client for Prometheus's instant queries.
pub struct Prometheus(HttpClient);

/// One series in a query's result.
pub struct QuerySeries {
    labels: BTreeMap<String, String>,
    pub value: f64,
}

impl QuerySeries {
    pub fn label(&self, name: &str) -> &str {
        self.labels.get(name).map_or("", String::as_str)
    }
}

#[derive(Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
enum QueryReply<T> {
    Success { data: Data<T> },
    Error { error: String },
}

#[derive(Deserialize)]
struct Data<T> {
    result: Vec<T>,
}

#[derive(Deserialize)]
struct RangeResult {
    values: Vec<(f64, String)>,
}

#[derive(Deserialize)]
struct InstantResult {
    metric: BTreeMap<String, String>,
    value: (f64, String),
}

impl Prometheus {
    pub fn new(endpoint: Endpoint) -> Result<Self, String> {
        HttpClient::new(endpoint, &PROMETHEUS).map(Self)
    }

    pub fn address(&self) -> impl std::fmt::Display {
        &self.0.endpoint.address
    }

    /// Runs an instant query. Series whose value is not finite are left out.
    pub async fn rows(&self, query: &str) -> Result<Vec<QuerySeries>, String> {
        Ok(self.results(query).await?.into_iter().filter_map(row).collect())
    }

    /// Runs a query for a range vector, and returns each series' samples as Unix seconds and values.
    pub async fn histories(&self, query: &str) -> Result<Vec<Vec<(f64, f64)>>, String> {
        let sample = |(time, value): (f64, String)| Some((time, value.parse().ok()?));
        let samples =
            |history: RangeResult| history.values.into_iter().filter_map(sample).collect();
        Ok(self.results(query).await?.into_iter().map(samples).collect())
    }

    async fn results<T: DeserializeOwned>(&self, query: &str) -> Result<Vec<T>, String> {
        let address = self.address();
        let form = serde_urlencoded::to_string([("query", query)]).expect("plain text");
        let body = Some(("application/x-www-form-urlencoded", form.into()));
        let reply = self.0.send(Method::POST, "/api/v1/query", body).await?;
        if matches!(reply.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            return Err(format!(
                "{address} refused the query; give a token, or the password of \
                 --prometheus.user, in --prometheus.token-file or PROMETHEUS_TOKEN"
            ));
        }
        match serde_json::from_slice(&self.0.whole_body(reply).await?) {
            Ok(QueryReply::Success { data }) => Ok(data.result),
            Ok(QueryReply::Error { error }) => Err(format!(
                "{address} failed a query: {}; check its log",
                excerpt(&self.0.redact(&error))
            )),
            Err(_) => Err(self.0.other_service()),
        }
    }

    pub async fn value(&self, query: &str) -> Result<Option<f64>, String> {
        Ok(self.rows(query).await?.first().map(|row| row.value))
    }

    pub async fn by(&self, label: &str, query: &str) -> Result<BTreeMap<String, f64>, String> {
        let rows = self.rows(&format!("max by ({label}) ({query})")).await?;
        Ok(rows.iter().map(|row| (row.label(label).to_owned(), row.value)).collect())
    }
}

fn row(InstantResult { metric, value: (_, value) }: InstantResult) -> Option<QuerySeries> {
    Some(QuerySeries {
        labels: metric,
        value: value.parse().ok().filter(|value: &f64| value.is_finite())?,
    })
}

/// A matcher for exactly this value. JSON's escapes are all valid in PromQL.
pub fn is(label: &str, value: &str) -> String {
    format!("{label}={}", serde_json::json!(value))
}

/// A matcher for exactly these values.
pub fn is_one_of<'a>(label: &str, values: impl Iterator<Item = &'a str>) -> String {
    let escaped = |value: &str| -> String {
        let escape = |character: char| character.is_ascii_punctuation().then_some('\\');
        value
            .chars()
            .flat_map(|character| escape(character).into_iter().chain([character]))
            .collect()
    };
    format!("{label}=~{}", serde_json::json!(values.map(escaped).collect::<Vec<_>>().join("|")))
}
