//! Formats numbers with their units, for use in sentences.

const JOULES_PER_WATT_HOUR: f64 = 3600.0;

/// Three significant digits, or the whole number.
pub fn figure(value: f64) -> String {
    let decimals = if value > 0.0 { 2.0 - value.log10().floor() } else { 0.0 };
    format!("{value:.*}", decimals.clamp(0.0, 6.0) as usize)
}

pub fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{} s", figure(seconds)),
        ..7200.0 => format!("{} min", figure(seconds / 60.0)),
        _ => format!("{} h", figure(seconds / 3600.0)),
    }
}

pub fn energy(joules: f64) -> String {
    match joules / JOULES_PER_WATT_HOUR {
        watt_hours @ ..1000.0 => format!("{} Wh", figure(watt_hours)),
        watt_hours => format!("{} kWh", figure(watt_hours / 1000.0)),
    }
}

/// Like [`duration`], but in milliseconds below a second, which suits step times.
pub fn short_duration(seconds: f64) -> String {
    if seconds < 1.0 { format!("{} ms", figure(seconds * 1e3)) } else { duration(seconds) }
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

pub fn counted(count: u64, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
