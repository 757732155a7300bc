//! The HTTP server. Every route is a GET.

mod api;
mod page;
mod routes;
mod scraper;
mod server;

pub use api::Api;
pub use routes::router;
pub use scraper::Scraper;
pub use server::{bind, serve};
