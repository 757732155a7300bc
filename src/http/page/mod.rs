//! The built-in page. It loads nothing from other hosts, which its Content Security Policy enforces.

use axum::Router;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::routing::get;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

/// Pairs the route of each file in this folder with its content.
macro_rules! files {
    ($($name:literal,)*) => {
        &[("/", include_str!("index.html")), $((concat!("/page/", $name), include_str!($name))),*]
    };
}

const FILES: &[(&str, &str)] = files![
    "api.js",
    "app.js",
    "colours.js",
    "dom.js",
    "format.js",
    "icon.svg",
    "notices.js",
    "picked.js",
    "style.css",
    "view.js",
    // Charts
    "charts/axes.js",
    "charts/batches.js",
    "charts/chart.js",
    "charts/cursor.js",
    "charts/curves.js",
    "charts/data.js",
    "charts/download.js",
    "charts/figure.js",
    "charts/gestures.js",
    "charts/groups.js",
    "charts/header.js",
    "charts/index.js",
    "charts/notes.js",
    "charts/paint.js",
    "charts/plot.js",
    "charts/range.js",
    "charts/save.js",
    "charts/series.js",
    "charts/settings.js",
    "charts/style.css",
    "charts/toolbar.js",
    "charts/tooltip.js",
    "charts/trace.js",
    // Hardware
    "hardware/faults.js",
    "hardware/index.js",
    "hardware/style.css",
    // The table of runs
    "runs/groups.js",
    "runs/index.js",
    "runs/listing.js",
    "runs/pick.js",
    "runs/table.js",
    "runs/troubles.js",
    "runs/style.css",
    // Messages and sources
    "sources/index.js",
    "sources/style.css",
    // uPlot, as its makers publish it
    "vendor/LICENSE",
    "vendor/uPlot.iife.min.js",
    "vendor/uPlot.min.css",
    // Who and why
    "who/index.js",
    "who/tables.js",
    "who/time.js",
    "who/verdict.js",
    "who/style.css",
];

fn content_type(route: &str) -> &'static str {
    match route.rsplit(['.', '/']).next() {
        Some("") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    }
}

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    FILES.iter().fold(Router::new(), |router, &(route, content)| {
        let headers = [
            (CONTENT_TYPE, content_type(route)),
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-cache"),
        ];
        router.route(route, get((headers, content)))
    })
}
