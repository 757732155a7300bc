//! Parses the scheduler's pages. Only pages that need none of Dask's optional packages are used.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::config::Address;
use crate::metrics::clip;
use crate::model::batch::{DaskCluster, DaskWorker};

#[derive(Deserialize)]
pub struct TaskCounts {
    tasks: f64,
    #[serde(flatten)]
    by_state: BTreeMap<String, Value>,
}

impl TaskCounts {
    pub fn tasks(&self) -> Vec<(&'static str, f64)> {
        let count = |state| Some((state, self.by_state.get(state)?.as_f64()?));
        let states = ["processing", "waiting", "memory", "erred", "released", "unrunnable"];
        let mut tasks: Vec<_> = states.into_iter().filter_map(count).collect();
        tasks.push((
            "other",
            (self.tasks - tasks.iter().map(|(_, count)| count).sum::<f64>()).max(0.0),
        ));
        tasks
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

/// The text of a table cell, given the HTML that follows its `<td`.
fn content(cell: &str) -> String {
    let texts = cell.split('<').filter_map(|piece| Some(piece.split_once('>')?.1));
    let entities = [
        ("&lt;", "<"),
        ("&gt;", ">"),
        ("&quot;", "\""),
        ("&#x27;", "'"),
        ("&#39;", "'"),
        ("&amp;", "&"),
    ];
    entities.iter().fold(texts.collect::<String>().trim().to_owned(), |text, (entity, plain)| {
        text.replace(entity, plain)
    })
}

fn worker(address: &str, name: &str) -> Option<DaskWorker> {
    let host = Address::parse(address.split_once("://")?.1)
        .map(|address| address.host)
        .unwrap_or_default();
    Some(DaskWorker {
        address: clip(address).into_owned(),
        name: clip(name).into_owned(),
        host,
        ..DaskWorker::default()
    })
}

/// `workers.html`, which unlike `identity.json` also works while tasks run. `None` if the page is
/// not laid out as expected.
pub fn workers_page(page: &str) -> Option<DaskCluster> {
    let scheduler = clip(
        content(page.split_once("<h1")?.1.split_once("</h1>")?.0).strip_prefix("Scheduler")?.trim(),
    )
    .into_owned();
    let headings: Vec<_> =
        between(page, "<thead>", "</thead>")?.split("<th").skip(1).map(content).collect();
    let column = |name| headings.iter().position(|heading| heading == name);
    let [address, name, threads, limit, memory] =
        ["Worker", "Name", "Cores", "Memory", "Memory use"].map(column);
    let row = |row: &str| {
        let cells: Vec<_> = row.split("<td").skip(1).collect();
        let cell = |column: Option<usize>| cells.get(column?).copied();
        let attribute = |column, start| {
            between(cell(column)?, start, "\"")?
                .parse::<f64>()
                .ok()
                .filter(|value| value.is_finite())
        };
        Some(DaskWorker {
            http_port: between(row, "href=\"../../proxy/", "/").and_then(|port| port.parse().ok()),
            threads: content(cell(threads)?).parse::<u32>().ok().map(f64::from),
            memory_bytes: attribute(memory, "value=\""),
            memory_limit_bytes: attribute(limit, "data-sort=\"").filter(|&bytes| bytes > 0.0),
            ..worker(&content(cell(address)?), &content(cell(name)?))?
        })
    };
    let workers = between(page, "<tbody>", "</tbody>")?
        .split("<tr")
        .skip(1)
        .map(row)
        .collect::<Option<_>>()?;
    Some(DaskCluster { scheduler, workers, tasks: Vec::new() })
}

pub fn identity(json: &[u8]) -> Option<DaskCluster> {
    let identity: Value = serde_json::from_slice(json).ok()?;
    let one = |(address, facts): (&String, &Value)| {
        let name = facts["name"].as_str().map_or(facts["name"].to_string(), str::to_owned);
        Some(DaskWorker {
            http_port: facts["services"]["dashboard"]
                .as_u64()
                .and_then(|port| port.try_into().ok()),
            threads: facts["nthreads"].as_f64(),
            memory_bytes: facts["metrics"]["memory"].as_f64(),
            memory_limit_bytes: facts["memory_limit"].as_f64().filter(|&bytes| bytes > 0.0),
            ..worker(address, &name)?
        })
    };
    let workers = identity["workers"].as_object()?.iter().filter_map(one).collect();
    Some(DaskCluster {
        scheduler: clip(identity["address"].as_str()?).into_owned(),
        workers,
        tasks: Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::{prop_assert, proptest};

    use super::*;

    const PAGE: &str = include_str!("../../../tests/fixtures/dask/workers_busy.html");
    const IDENTITY: &[u8] =
        include_bytes!("../../../tests/fixtures/dask/identity_condor_workers.json");

    #[test]
    fn the_page_and_the_json_describe_the_same_workers() {
        let (page, mut json) = (workers_page(PAGE).unwrap(), identity(IDENTITY).unwrap());
        assert_eq!(
            (&*page.scheduler, page.workers[0].memory_bytes),
            ("tcp://127.0.0.1:18786", Some(92_565_504.0))
        );
        json.workers.reverse();
        let lasting = |cluster: DaskCluster| -> Vec<_> {
            cluster
                .workers
                .into_iter()
                .map(|worker| DaskWorker { memory_bytes: None, ..worker })
                .collect()
        };
        assert_eq!(lasting(page), lasting(json));
    }

    #[test]
    fn a_name_with_markup_comes_back_as_text() {
        let page = PAGE.replace("HTCondorCluster-0", "&lt;tr&gt;&amp;lt;");
        assert_eq!(workers_page(&page).unwrap().workers[0].name, "<tr>&lt;");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_cut_page_never_gives_fewer_workers(cut in 0..PAGE.len()) {
            prop_assert!(workers_page(&PAGE[..cut]).is_none_or(|cluster| cluster.workers.len() == 2));
        }
    }
}
