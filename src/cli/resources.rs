//! `swarmscope resources`.

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{Arg, ArgAction, ArgMatches};

use super::{logging, stdout, terminal, watch};
use crate::app::{App, Failure, Purpose};
use crate::config::Config;
use crate::gather::THRESHOLD_LOG;
use crate::output::{Cell, Format, Screen, write_csv, write_table};
use crate::supervisor::HEALTH_LOG;
use crate::text::in_binary_units;
use crate::views::resources::Resources;

pub fn args() -> [Arg; 3] {
    let best =
        Arg::new("best-gpu").long("best-gpu").action(ArgAction::SetTrue).conflicts_with("watch");
    [
        best.help("Print only the index of the GPU with the most free memory"),
        stdout::format_arg(),
        watch::arg(),
    ]
}

pub fn run(config: Config, matches: &ArgMatches) -> Result<ExitCode, Failure> {
    let (watches, format) = (matches.get_flag("watch"), stdout::format(matches));
    logging::start(&config, if watches { &[HEALTH_LOG] } else { &[HEALTH_LOG, THRESHOLD_LOG] });
    let mut gatherer = App::new(config, Purpose::Hardware)?.gatherer();
    if watches {
        let latest = gatherer.monitor.latest();
        return watch::repeat(|out, screen| {
            write(out, &Resources::of(&gatherer.read_hardware_once_started()), format, screen)?;
            // Log lines would be overwritten by the next redraw, so print the warnings in the frame.
            let warnings = screen.map(|_| latest.lock().warnings.clone()).unwrap_or_default();
            warnings.iter().try_for_each(|warning| writeln!(out, "Warning: {warning}"))
        });
    }
    let resources = Resources::of(&gatherer.read_hardware_once_started());
    if matches.get_flag("best-gpu") {
        stdout::print(&format!("{}\n", resources.best_gpu().map_err(Failure::Runtime)?.index))?;
    } else {
        stdout::to_stdout(|out| write(out, &resources, format, terminal::screen()))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn write(
    out: &mut dyn Write,
    resources: &Resources,
    format: Format,
    screen: Option<Screen>,
) -> io::Result<()> {
    if format == Format::Json {
        return writeln!(out, "{}", serde_json::json!(resources));
    }
    let amount = |bytes: Option<u64>| match (bytes, format) {
        (Some(bytes), Format::Table) => in_binary_units(bytes as f64),
        _ => bytes.map(|bytes| bytes.to_string()).unwrap_or_default(),
    };
    let runs = resources.cpus.chunk_by(|a, b| a + 1 == *b);
    let ranges = runs.map(|run| {
        if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }
    });
    let mut rows = vec![
        ["resource", "total", "free", "which"].map(str::to_owned),
        [
            "cpus".into(),
            resources.cpu_limit.to_string(),
            String::new(),
            ranges.collect::<Vec<_>>().join(","),
        ],
        [
            "memory".into(),
            amount(resources.memory_bytes),
            amount(resources.memory_available_bytes),
            String::new(),
        ],
    ];
    rows.extend(resources.gpus.iter().map(|gpu| {
        [
            format!("gpu {}", gpu.index),
            amount(gpu.memory_total_bytes),
            amount(gpu.memory_free_bytes),
            format!("{} ({})", gpu.name, gpu.uuid),
        ]
    }));
    let cells = rows.iter().map(|row| row.iter().map(|text| Cell::Text(text)).collect());
    if format == Format::Csv { write_csv(out, cells) } else { write_table(out, cells, screen) }
}
