//! The queries behind a receipt.

use std::collections::{BTreeMap, BTreeSet};

use super::{Receipt, ReceiptFault, ReceiptGpu, ReceiptMachine, ReceiptUsage, advice, sum};
use crate::metrics::excerpt;
use crate::why::from_prometheus::{LOOKBACK, last, over_time};
use crate::why::prometheus::{Prometheus, QuerySeries, is, is_one_of};

const HOUR: f64 = 3600.0;
const CPU: &str = "swarmscope_job_cpu_seconds_total";
const INFO: &str = "swarmscope_job_info";
/// `docker ps` shows this many characters of a container's id.
const SHORT_ID_LENGTH: usize = 12;
const MAX_LISTED: usize = 8;
/// A job that has used this many CPU seconds for each CPU at its first scrape began well before it.
const UNSEEN_CPU_SECONDS: f64 = 120.0;

/// Figures by their series' `instance` and `uuid`, which is empty for a machine's own.
type Figures = BTreeMap<(String, String), f64>;

/// Runs queries about one job.
struct Queries<'a> {
    prometheus: &'a Prometheus,
    of_job: String,
}

/// A counter's total across resets. A counter resets when its job is requeued, and a GPU's also
/// when the exporter restarts.
#[derive(Debug, Default, PartialEq)]
struct CounterIncrease {
    total: f64,
    /// The time from the first sample to the last, without the gap before each reset.
    seconds: f64,
}

impl CounterIncrease {
    fn of(samples: &[(f64, f64)]) -> Self {
        let mut counted =
            Self { total: samples.first().map_or(0.0, |(_, value)| *value), ..Self::default() };
        for (&(from, before), &(to, after)) in samples.iter().zip(samples.iter().skip(1)) {
            if after < before {
                counted.total += after;
            } else {
                counted.total += after - before;
                counted.seconds += to - from;
            }
        }
        counted
    }
}

fn known(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

impl Queries<'_> {
    async fn figures(&self, query: &str) -> Result<Figures, String> {
        let rows = self.prometheus.rows(&format!("max by (instance, uuid) ({query})")).await?;
        Ok(rows
            .iter()
            .map(|row| ((row.label("instance").into(), row.label("uuid").into()), row.value))
            .collect())
    }

    async fn over_time(&self, function: &str, name: &str) -> Result<Figures, String> {
        self.figures(&over_time(function, name, &self.of_job)).await
    }

    /// The raw samples of one series. If a target is scraped twice, the longest series is used.
    async fn samples(
        &self,
        name: &str,
        (instance, uuid): &(String, String),
    ) -> Result<Vec<(f64, f64)>, String> {
        let query = format!(
            "{name}{{{},{},{}}}[{LOOKBACK}]",
            self.of_job,
            is("instance", instance),
            is("uuid", uuid)
        );
        Ok(self
            .prometheus
            .histories(&query)
            .await?
            .into_iter()
            .max_by_key(Vec::len)
            .unwrap_or_default())
    }

    /// Each counter's total. PromQL's `increase` would extrapolate at both ends, and miss what came
    /// before the first scrape.
    async fn totals(&self, name: &str) -> Result<Figures, String> {
        let mut totals = self.over_time("max", name).await?;
        let restarted =
            self.figures(&format!("resets({name}{{{}}}[{LOOKBACK}]) > 0", self.of_job)).await?;
        for key in restarted.into_keys() {
            let total = CounterIncrease::of(&self.samples(name, &key).await?).total;
            totals.insert(key, total);
        }
        Ok(totals)
    }
}

/// The job's `swarmscope_job_info` on each of its machines.
async fn find(prometheus: &Prometheus, wanted: &str) -> Result<Vec<QuerySeries>, String> {
    let in_namespace = wanted
        .split_once('/')
        .map(|(namespace, name)| format!("{},{}", is("namespace", namespace), is("name", name)));
    let short_id = wanted
        .get(..SHORT_ID_LENGTH)
        .map(|id| format!("{},{}", is("job_id", id), is("scheduler", "docker")));
    let by_name = known(wanted).map(|name| is("name", &name));
    for matchers in
        [is("job_id", wanted)].into_iter().chain(by_name).chain(in_namespace).chain(short_id)
    {
        let rows = prometheus.rows(&last(INFO, &matchers)).await?;
        let ids = BTreeSet::from_iter(rows.iter().map(|row| row.label("job_id")));
        match ids.len() {
            0 => {}
            1 => return Ok(rows),
            count => {
                let some = Vec::from_iter(ids.into_iter().take(MAX_LISTED)).join(", ");
                return Err(format!(
                    "{count} jobs are called `{}`; give one of their ids, such as {some}",
                    excerpt(wanted)
                ));
            }
        }
    }
    Err(format!(
        "{} has no job `{}` from the last 90 days; give Slurm's JobIDRaw, a pod's name or UID, or a container's id. \
         The job must have run for a scrape on a node that Prometheus scrapes",
        prometheus.address(),
        excerpt(wanted)
    ))
}

/// Host names by `instance`, with one instance for a machine that is scraped under several.
async fn hostnames(
    prometheus: &Prometheus,
    instances: BTreeSet<&str>,
) -> Result<BTreeMap<String, String>, String> {
    let rows = prometheus
        .rows(&last("swarmscope_machine_info", &is_one_of("instance", instances.iter().copied())))
        .await?;
    let mut seen = BTreeSet::new();
    let named = instances.into_iter().filter_map(|instance| {
        let row = rows.iter().find(|row| row.label("instance") == instance);
        let (machine, hostname) =
            row.map_or((instance, instance), |row| (row.label("machine"), row.label("nodename")));
        seen.insert(machine).then(|| (instance.to_owned(), hostname.to_owned()))
    });
    Ok(named.collect())
}

impl Receipt {
    pub async fn read(prometheus: &Prometheus, wanted: &str) -> Result<Self, String> {
        let infos = find(prometheus, wanted).await?;
        // A label can be learnt after the job's first scrape.
        let label = |name: &str| infos.iter().find_map(|row| known(row.label(name)));
        let job_id = label("job_id").unwrap_or_default();
        let queries = Queries { prometheus, of_job: is("job_id", &job_id) };
        let hostnames =
            hostnames(prometheus, infos.iter().map(|row| row.label("instance")).collect()).await?;

        let scrapes = queries.over_time("count", CPU).await?;
        let longest = scrapes.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(key, _)| key.clone());
        let samples = match &longest {
            Some(key) => queries.samples(CPU, key).await?,
            None => {
                queries.samples(INFO, &(infos[0].label("instance").into(), String::new())).await?
            }
        };
        let time = |sample: Option<&(f64, f64)>| sample.map_or(f64::NAN, |(time, _)| *time);
        let mut receipt = Self {
            scheduler: label("scheduler").unwrap_or_default(),
            user: label("user"),
            name: label("name"),
            namespace: label("namespace"),
            has_ended: prometheus.value(&format!("{INFO}{{{}}}", queries.of_job)).await?.is_none(),
            first_seen: time(samples.first()),
            last_seen: time(samples.last()),
            seconds: CounterIncrease::of(&samples).seconds,
            job_id,
            ..Self::default()
        };
        receipt.read_machines(&queries, &hostnames).await?;
        receipt.read_gpus(&queries, &hostnames).await?;
        receipt.read_faults(prometheus, &hostnames).await?;
        let cores = receipt
            .machines
            .iter()
            .filter_map(|own| own.usage.cpu_limit_cores.or(own.usage.peak_cpu_cores));
        if samples
            .first()
            .is_some_and(|(_, used)| *used > UNSEEN_CPU_SECONDS * cores.fold(1.0, f64::max))
        {
            receipt.remarks.push(
                "It began before Prometheus first saw it, so only its CPU time covers the whole job.".into(),
            );
        }
        receipt.advice = advice::next_time(&receipt);
        Ok(receipt)
    }

    /// A range that covers the job, for a query's brackets.
    fn span(&self) -> String {
        format!("{}s", (self.last_seen - self.first_seen).ceil() + 1.0)
    }

    async fn read_machines(
        &mut self,
        queries: &Queries<'_>,
        hostnames: &BTreeMap<String, String>,
    ) -> Result<(), String> {
        let (cpu, cpu_at_first) =
            (queries.totals(CPU).await?, queries.over_time("min", CPU).await?);
        let busiest = format!(
            "max_over_time(rate({CPU}{{{}}}[5m])[{}:5m] @ {})",
            queries.of_job,
            self.span(),
            self.last_seen
        );
        let busiest = queries.figures(&busiest).await?;
        let cores = queries.over_time("last", "swarmscope_job_cpu_limit_cores").await?;
        let limit = queries.over_time("last", "swarmscope_job_memory_limit_bytes").await?;
        let peak = queries.over_time("max", "swarmscope_job_memory_bytes").await?;
        let kills = queries.totals("swarmscope_job_oom_kills_total").await?;
        for (instance, hostname) in hostnames {
            let own = |figures: &Figures| figures.get(&(instance.clone(), String::new())).copied();
            let mean = own(&cpu)
                .zip(own(&cpu_at_first))
                .map(|(all, before)| (all - before) / self.seconds);
            let mean = mean.filter(|cores| cores.is_finite());
            let usage = ReceiptUsage {
                cpu_limit_cores: own(&cores),
                cpu_seconds: own(&cpu),
                mean_cpu_cores: mean,
                peak_cpu_cores: mean.map(|mean| own(&busiest).map_or(mean, |peak| peak.max(mean))),
                memory_limit_bytes: own(&limit),
                peak_memory_bytes: own(&peak),
                oom_kills: own(&kills),
            };
            self.machines.push(ReceiptMachine { hostname: hostname.clone(), usage });
        }
        self.total = ReceiptUsage::total(&self.machines);
        Ok(())
    }

    async fn read_gpus(
        &mut self,
        queries: &Queries<'_>,
        hostnames: &BTreeMap<String, String>,
    ) -> Result<(), String> {
        let held = queries.totals("swarmscope_job_gpu_held_seconds_total").await?;
        let idle = queries.totals("swarmscope_job_gpu_idle_seconds_total").await?;
        let energy = queries.totals("swarmscope_job_gpu_energy_joules_total").await?;
        let peak = queries.over_time("max", "swarmscope_job_gpu_memory_bytes").await?;
        let query = format!(
            "max by (instance, gpu, uuid) ({})",
            last("swarmscope_job_gpu_info", &queries.of_job)
        );
        let mut seen = BTreeSet::new();
        for row in queries.prometheus.rows(&query).await? {
            let key = (row.label("instance").to_owned(), row.label("uuid").to_owned());
            let Some(hostname) = hostnames.get(&key.0) else { continue };
            if !seen.insert(key.clone()) {
                continue;
            }
            self.gpus.push(ReceiptGpu {
                hostname: hostname.clone(),
                gpu: row.label("gpu").to_owned(),
                held_seconds: held.get(&key).copied(),
                idle_seconds: idle.get(&key).copied(),
                energy_joules: energy.get(&key).copied(),
                peak_memory_bytes: peak.get(&key).copied(),
                uuid: key.1,
            });
        }
        self.gpus.sort_by_key(|own| (own.hostname.clone(), own.gpu.parse::<u32>().ok()));
        self.gpu_hours = sum(&self.gpus, |own| own.held_seconds).map(|seconds| seconds / HOUR);
        self.idle_gpu_hours = sum(&self.gpus, |own| own.idle_seconds).map(|seconds| seconds / HOUR);
        self.gpu_energy_joules = sum(&self.gpus, |own| own.energy_joules);
        Ok(())
    }

    async fn read_faults(
        &mut self,
        prometheus: &Prometheus,
        hostnames: &BTreeMap<String, String>,
    ) -> Result<(), String> {
        // A fault that ends a job first shows at the scrape after its last.
        const AFTERMATH_SECONDS: f64 = 60.0;
        let query = format!(
            "max by (instance, fault, gpu, uuid, part) (max_over_time(swarmscope_hardware_fault{{{}}}[{}s] @ {}))",
            is_one_of("instance", hostnames.keys().map(String::as_str)),
            (self.last_seen - self.first_seen + AFTERMATH_SECONDS).ceil(),
            self.last_seen + AFTERMATH_SECONDS,
        );
        let fault = |row: QuerySeries| ReceiptFault {
            hostname: hostnames.get(row.label("instance")).cloned().unwrap_or_default(),
            fault: row.label("fault").to_owned(),
            gpu: known(row.label("gpu")),
            is_own_gpu: known(row.label("uuid"))
                .map(|uuid| self.gpus.iter().any(|own| own.uuid == uuid)),
            part: known(row.label("part")),
        };
        self.faults = prometheus.rows(&query).await?.into_iter().map(fault).collect();
        self.faults.sort_by_key(|own| {
            (own.is_own_gpu == Some(false), own.hostname.clone(), own.fault.clone())
        });
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::CounterIncrease;

    #[test]
    fn a_counter_that_starts_again_keeps_its_total_and_leaves_out_the_pause() {
        let samples = [(0.0, 5.0), (10.0, 25.0), (500.0, 2.0), (510.0, 12.0)];
        assert_eq!(CounterIncrease::of(&samples), CounterIncrease { total: 37.0, seconds: 20.0 });
    }
}
