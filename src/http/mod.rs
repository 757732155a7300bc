//! The HTTP server. Every route is a GET.

mod api;
mod bodies;
mod connections;
mod download;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod gate;
mod listen;
mod page;
mod passwords;
mod policy;
mod routes;
mod scraper;
mod server;
mod tls;

pub use api::{Api, TROUBLE_HEADER, WhyRequest};
pub use gate::Gate;
pub use listen::{bind, browsable};
pub use policy::Policy;
pub use routes::router;
pub use scraper::Scraper;
pub use server::serve;
