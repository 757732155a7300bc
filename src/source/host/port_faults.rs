//! The faults of InfiniBand and RoCE ports: down, slow or flapping.

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use crate::model::faults::{HardwareFault, table};

const ACTIVE: f64 = 4.0;
const PHYSICALLY_DISABLED: f64 = 3.0;
const PHYSICALLY_UP: f64 = 5.0;
/// This many link drops in the window are flapping. A switch restart or a cable change causes one or two.
const FLAPPING_DROPS: usize = 3;
const FLAPPING_WINDOW: Duration = Duration::from_secs(3600);

/// One port at one reading.
#[derive(Default)]
pub struct Port {
    pub device: String,
    pub number: String,
    /// The adapter's model.
    pub board: String,
    pub state: Option<f64>,
    pub physical_state: Option<f64>,
    pub times_downed: Option<f64>,
    pub rate: Option<Rate>,
    pub is_ethernet: bool,
    /// Whether "Disabled" may mean that an operator turned it off. Ethernet also shows that without a link.
    pub may_be_turned_off: bool,
}

/// A link's rate, from a text such as `400 Gb/sec (4X NDR)`.
#[derive(Clone)]
pub struct Rate {
    pub gigabits: f64,
    lanes: Option<u32>,
    generation: String,
}

impl Rate {
    pub fn parse(text: &str) -> Option<Self> {
        let gigabits = text.split(' ').next()?.parse().ok().filter(|own: &f64| own.is_finite())?;
        let detail =
            text.split_once('(').and_then(|(_, rest)| rest.trim_end_matches(')').split_once('X'));
        let (lanes, generation) = detail.unwrap_or_default();
        Some(Self { gigabits, lanes: lanes.parse().ok(), generation: generation.trim().to_owned() })
    }
}

/// A port's history since swarmscope started.
#[derive(Default)]
struct PortHistory {
    /// The highest rate seen, in Gb/s. `None` if the port has never been active.
    best_gigabits: Option<f64>,
    was_active: bool,
    times_downed: Option<f64>,
    recent_drops: VecDeque<Instant>,
}

/// Finds faults by comparing each port with the others and with its own history.
#[derive(Default)]
pub struct PortFaults(HashMap<String, PortHistory>);

impl PortFaults {
    pub fn find(&mut self, ports: &[Port], now: Instant) -> Vec<HardwareFault> {
        let mut faults = Vec::new();
        for port in ports {
            let part = format!("{}/{}", port.device, port.number);
            let history = self.0.entry(part.clone()).or_default();
            history.add(port, now);
            let drops = history.recent_drops.len();
            let flapping = (drops >= FLAPPING_DROPS)
                .then(|| format!("has lost its link {drops} times in an hour"));
            let found =
                (port.why_down(history).map(|why| (&table::INFINIBAND_DOWN, why.to_owned())))
                    .or_else(|| Some((&table::INFINIBAND_SLOW, port.why_slow(history, ports)?)));
            for (kind, why) in
                found.into_iter().chain(flapping.map(|why| (&table::INFINIBAND_FLAPPING, why)))
            {
                faults.push(
                    kind.found(format!("{} port {} {why}", port.device, port.number))
                        .in_part(&part),
                );
            }
        }
        faults
    }
}

impl PortHistory {
    fn add(&mut self, port: &Port, now: Instant) {
        let was_active = std::mem::replace(&mut self.was_active, port.is_active());
        let counted =
            std::mem::replace(&mut self.times_downed, port.times_downed).zip(port.times_downed);
        // The `link_downed` counter also catches drops between two readings, but not every driver has it.
        let drops = counted
            .map_or(usize::from(was_active && !port.is_active()), |(before, count)| {
                (count - before).clamp(0.0, 100.0) as usize
            });
        self.recent_drops.extend(std::iter::repeat_n(now, drops));
        self.recent_drops.retain(|&time| now - time < FLAPPING_WINDOW);
        if port.is_active() {
            let gigabits = port.rate.as_ref().map_or(0.0, |rate| rate.gigabits);
            self.best_gigabits = Some(gigabits.max(self.best_gigabits.unwrap_or(0.0)));
        }
    }
}

impl Port {
    pub fn is_active(&self) -> bool {
        self.state == Some(ACTIVE)
    }

    /// Why the port is down. A port that never had a link is assumed to be uncabled, which is not a fault.
    fn why_down(&self, history: &PortHistory) -> Option<&'static str> {
        if self.state.is_none() || self.is_active() {
            return None;
        }
        let is_turned_off =
            self.physical_state == Some(PHYSICALLY_DISABLED) && self.may_be_turned_off;
        let had_link = self.times_downed > Some(0.0) && !is_turned_off;
        match self.physical_state {
            Some(PHYSICALLY_UP) => Some("has a link, but no subnet manager has set it up"),
            _ => (history.best_gigabits.is_some() || had_link).then_some("has lost its link"),
        }
    }

    fn active_rate(&self) -> Option<&Rate> {
        if self.is_active() { self.rate.as_ref() } else { None }
    }

    /// Why the port is slow. A node's networks may differ in speed, so only signs of a degraded
    /// link count: a lower rate than before, fewer lanes than most similar ports, one lane, or SDR.
    fn why_slow(&self, history: &PortHistory, all: &[Self]) -> Option<String> {
        let own = self.active_rate()?;
        let slower_than = |best: f64, whose| {
            (own.gigabits < best)
                .then(|| format!("runs at {} Gb/s, and {whose} {best}", own.gigabits))
        };
        if let Some(why) = slower_than(history.best_gigabits?, "ran at") {
            return Some(why);
        }
        let others = || all.iter().filter(|port| !port.is_ethernet && !self.is_ethernet);
        let is_last_resort = own.lanes == Some(1) || own.generation == "SDR";
        let alike = others().filter(|port| is_last_resort || port.board == self.board);
        let alike = alike.filter_map(Self::active_rate);
        let alike = Vec::from_iter(
            alike.filter(|rate| is_last_resort || rate.generation == own.generation),
        );
        let faster =
            Vec::from_iter(alike.iter().map(|rate| rate.gigabits).filter(|&it| it > own.gigabits));
        let best = faster.iter().copied().reduce(f64::max)?;
        slower_than(best, "others at").filter(|_| is_last_resort || 2 * faster.len() > alike.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn port(at: usize, rate: &str, times_downed: f64) -> Port {
        let (board, rate) = rate.split_once(": ").unwrap_or(("compute", rate));
        Port {
            device: format!("mlx5_{at}"),
            board: board.into(),
            state: Some(ACTIVE),
            times_downed: Some(times_downed),
            rate: Rate::parse(rate),
            is_ethernet: board == "ethernet",
            ..Port::default()
        }
    }

    #[test]
    fn a_port_is_slow_only_at_a_rate_that_a_link_falls_back_on() {
        const FULL: &str = "400 Gb/sec (4X NDR)";
        for (rate, is_slow) in [
            ("2.5 Gb/sec (1X SDR)", true),
            ("10 Gb/sec (4X SDR)", true),
            ("200 Gb/sec (2X NDR)", true),
            ("200 Gb/sec (4X HDR)", false),
            ("storage: 200 Gb/sec (2X NDR)", false),
            ("ethernet: 25 Gb/sec (1X EDR)", false),
        ] {
            let ports = [port(0, FULL, 0.0), port(1, FULL, 40.0), port(2, rate, 0.0)];
            let found = PortFaults::default().find(&ports, Instant::now());
            let found =
                Vec::from_iter(found.iter().map(|fault| (fault.kind.name, fault.part.as_deref())));
            assert_eq!(
                found,
                Vec::from_iter(is_slow.then_some(("infiniband_slow", Some("mlx5_2/")))),
                "{rate}"
            );
        }
    }

    #[test]
    fn three_drops_in_an_hour_are_flapping() {
        let (mut faults, start) = (PortFaults::default(), Instant::now());
        let counts = [(0, 40.0), (10, 42.0), (80, 44.0), (90, 45.0), (139, 45.0), (141, 45.0)];
        let found = counts.map(|(minutes, count)| {
            faults
                .find(
                    &[port(0, "100 Gb/sec (4X EDR)", count)],
                    start + Duration::from_secs(60 * minutes),
                )
                .len()
        });
        assert_eq!(found, [0, 0, 0, 1, 1, 0]);
    }
}
