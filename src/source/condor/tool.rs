//! Runs HTCondor's command-line tools: without a shell, with a timeout, and with bounded output.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::io::lines::Lines;
use crate::metrics::excerpt;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ROWS: u64 = 500_000;
const MAX_STDERR_BYTES: u64 = 64 << 10;
/// The start of the tools' error message on a machine that has no HTCondor configuration.
const NO_CONFIGURATION: &str = "Neither the environment variable CONDOR_CONFIG";

/// Why one of HTCondor's tools gave no answer.
pub enum ToolError {
    Missing(&'static str),
    Failed(String),
}

/// Runs `tool` and calls `take` with each row. Only the exit status tells no rows from a failure.
pub async fn query(
    tool: &'static str,
    arguments: &[&str],
    columns: &[&str],
    mut take: impl FnMut(&str),
) -> Result<(), ToolError> {
    let mut command = Command::new(tool);
    // Unlike `-json`, this format evaluates expressions, and a Dask job's resource requests are
    // expressions.
    command.args(arguments).arg("-af:tV").args(columns);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut outcome = run(&mut command, &mut take).await;
    if matches!(&outcome, Ok(Err(stderr_text)) if stderr_text.contains(NO_CONFIGURATION)) {
        outcome = run(command.env("CONDOR_CONFIG", "ONLY_ENV"), &mut take).await;
    }
    match outcome {
        Ok(result) => result.map_err(|stderr_text| ToolError::Failed(summary(&stderr_text))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(ToolError::Missing(tool)),
        Err(error) => Err(ToolError::Failed(format!("{tool}: {error}"))),
    }
}

/// The inner error is the stderr of a tool that exited with a failure.
async fn run(command: &mut Command, take: &mut impl FnMut(&str)) -> io::Result<Result<(), String>> {
    let mut child = command.spawn()?;
    let (rows, errors) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
    let finished = async {
        let (mut errors, mut stderr_text) = (errors.take(MAX_STDERR_BYTES), Vec::new());
        tokio::try_join!(read_rows(rows, take), errors.read_to_end(&mut stderr_text))?;
        let succeeded = child.wait().await?.success();
        Ok(if succeeded { Ok(()) } else { Err(String::from_utf8_lossy(&stderr_text).into_owned()) })
    };
    let late = |_| io::Error::other(format!("no answer in {} s", TIMEOUT.as_secs()));
    tokio::time::timeout(TIMEOUT, finished).await.map_err(late)?
}

async fn read_rows(
    mut output: impl AsyncRead + Unpin,
    take: &mut impl FnMut(&str),
) -> io::Result<()> {
    let (mut lines, mut chunk, mut rows) = (Lines::default(), vec![0; 64 << 10], 0);
    while let length @ 1.. = output.read(&mut chunk).await? {
        lines.feed(&chunk[..length], &mut |number, line| {
            rows = number;
            take(line.unwrap_or("?"));
        });
        if rows > MAX_ROWS {
            return Err(io::Error::other(format!(
                "it lists over {MAX_ROWS} rows, so pass --condor.owner"
            )));
        }
    }
    Ok(())
}

/// The first two useful lines of a tool's stderr, without its general advice.
fn summary(stderr_text: &str) -> String {
    let lines =
        stderr_text.lines().map(str::trim).take_while(|line| !line.starts_with("Extra Info"));
    let telling: Vec<_> =
        lines.filter(|line| !line.is_empty() && !line.ends_with("(null)")).take(2).collect();
    if telling.is_empty() {
        "it cannot be found or reached".to_owned()
    } else {
        excerpt(&telling.join(" ")).into_owned()
    }
}
