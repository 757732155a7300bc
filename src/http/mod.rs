//! The HTTP server. Every route is a GET.

mod routes;
mod scraper;
mod server;

pub use routes::router;
pub use scraper::Scraper;
pub use server::{bind, serve};
