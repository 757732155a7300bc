//! Prints a view once, or again and again.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::{Arg, ArgAction};

use super::stdout::to_stdout;
use super::terminal;
use crate::app::{Failure, Following};
use crate::output::Screen;
use crate::text::printable;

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

/// Shows the progress meanwhile, if it takes long.
pub fn wait_for_first_reading(sources: &Following) {
    let started = Instant::now();
    while sources.is_starting() {
        let is_long = started.elapsed() > PROGRESS_AFTER;
        if is_long {
            // Files are read into drafts, which cannot be counted until they are whole.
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

/// Waits for each source's first read, then shows the view. `draw` may refuse with a message; it
/// is told whether a source has failed, in which case an empty view is better not shown.
pub fn show(
    sources: &Following,
    watches: bool,
    draw: impl Fn(&mut dyn Write, Option<Screen>, bool) -> Result<io::Result<()>, String>,
) -> Result<ExitCode, Failure> {
    wait_for_first_reading(sources);
    if watches {
        return repeat(|out, screen| {
            // On a screen, the log's lines would be drawn over.
            let failure = sources.failure().filter(|_| screen.is_some());
            failure.iter().try_for_each(|why| writeln!(out, "{}", printable(why)))?;
            let screen = screen.map(|screen| Screen {
                height: screen.height.saturating_sub(failure.iter().len()),
                ..screen
            });
            draw(out, screen, false).unwrap_or_else(|why| {
                screen.map_or(Ok(()), |_| writeln!(out, "{}", printable(&why)))
            })
        });
    }
    let (failure, mut refusal) = (sources.failure(), None);
    to_stdout(|out| {
        draw(out, terminal::screen(), failure.is_some()).unwrap_or_else(|why| {
            refusal = Some(why);
            Ok(())
        })
    })?;
    failure.or(refusal).map_or(Ok(ExitCode::SUCCESS), |why| Err(Failure::Runtime(why)))
}
