//! `--watch`, which reprints a view until interrupted, and the wait for the first reading.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Arg, ArgAction};

use super::stdout::to_stdout;
use super::terminal;
use crate::app::{Failure, Following};
use crate::output::Screen;

const INTERVAL: Duration = Duration::from_secs(1);
const PROGRESS_AFTER: Duration = Duration::from_millis(500);

pub fn arg() -> Arg {
    Arg::new("watch")
        .long("watch")
        .action(ArgAction::SetTrue)
        .help("Keep the output up to date until interrupted")
}

/// A terminal is redrawn in place. A pipe gets the whole view again whenever it has changed.
pub fn repeat(
    mut draw: impl FnMut(&mut dyn Write, Option<Screen>) -> io::Result<()>,
) -> Result<ExitCode, Failure> {
    let mut previous = None;
    to_stdout(|out| {
        loop {
            let (screen, mut frame) = (terminal::screen(), Vec::new());
            draw(&mut frame, screen)?;
            match screen {
                Some(screen) => out.write_all(
                    terminal::in_place(&String::from_utf8_lossy(&frame), screen).as_bytes(),
                )?,
                None if previous.as_ref() != Some(&frame) => out.write_all(&frame)?,
                None => {}
            }
            out.flush()?;
            previous = Some(frame);
            std::thread::sleep(INTERVAL);
        }
    })
    .map(|()| ExitCode::SUCCESS)
}

/// Waits until the sources have been read once, and shows progress if that takes long.
pub fn wait_for_first_reading(sources: &Following) {
    let started = Instant::now();
    while sources.is_starting() {
        let is_long = started.elapsed() > PROGRESS_AFTER;
        if is_long {
            // A file's rounds are counted only once it has been read completely, so this can stay at 0.
            let so_far = match sources.runs.rounds_read() {
                0 => String::new(),
                rounds => format!("{rounds} rounds so far, "),
            };
            terminal::show_progress(&format!("Reading: {so_far}{} s", started.elapsed().as_secs()));
        }
        std::thread::sleep(Duration::from_millis(if is_long { 100 } else { 5 }));
    }
    if started.elapsed() > PROGRESS_AFTER {
        terminal::show_progress("");
    }
}
