//! The messages and services of `proto/manta.proto`.

use prost_types::Timestamp;

tonic::include_proto!("core.user_services");

impl std::fmt::Debug for Jwt {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Jwt(hidden)")
    }
}

/// Manta writes "never" as no time or as the epoch.
pub fn unix_seconds(time: Option<Timestamp>) -> Option<f64> {
    time.filter(|time| time.seconds > 0)
        .map(|time| time.seconds as f64 + f64::from(time.nanos) / 1e9)
}

pub fn timestamp(unix_seconds: f64) -> Timestamp {
    Timestamp { seconds: unix_seconds as i64, nanos: (unix_seconds.fract() * 1e9) as i32 }
}
