//! Display names for a run's participants.

use std::collections::HashMap;

use super::{Participant, Run, Snapshot};

/// Gives each participant of a run a name that no other has.
pub struct ParticipantLabels<'a> {
    run: &'a Run,
    hostnames: HashMap<&'a str, &'a str>,
    /// How many participants have each name or host name.
    uses: HashMap<&'a str, usize>,
}

impl<'a> ParticipantLabels<'a> {
    pub fn new(run: &'a Run, all: &'a Snapshot) -> Self {
        let listed = all.participants().filter(|(feed, _)| *feed == run.feed);
        let named = |(_, one): (_, &'a Participant)| (&*one.id, &*one.hostname);
        let hostnames: HashMap<_, _> = listed.map(named).collect();
        let mut uses = HashMap::new();
        for (id, member) in run.members.iter() {
            for name in [&*member.name].into_iter().chain(hostnames.get(id).copied()) {
                *uses.entry(name).or_default() += 1;
            }
        }
        Self { run, hostnames, uses }
    }

    pub fn hostname(&self, id: &str) -> Option<&'a str> {
        self.hostnames.get(id).copied().filter(|name| !name.is_empty())
    }

    /// The participant's own name, else its host name, else its id. A duplicate name gets the id
    /// appended, as when a restarted node has a new id.
    pub fn of(&self, id: &str) -> String {
        let name = self.run.members.find(id).map_or("", |at| &self.run.members[at].name);
        let is_unique = |name: &str| self.uses.get(name).is_none_or(|&uses| uses == 1);
        match (name, self.hostname(id)) {
            ("", Some(hostname)) if is_unique(hostname) => hostname.to_owned(),
            ("", _) => id.to_owned(),
            (name, _) if is_unique(name) => name.to_owned(),
            (name, _) => format!("{name} ({id})"),
        }
    }
}
