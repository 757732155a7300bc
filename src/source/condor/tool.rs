//! Runs HTCondor's command-line tools: without a shell, under a deadline, and with bounded output.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;

use crate::io::lines::Lines;
use crate::metrics::excerpt;

const DEADLINE: Duration = Duration::from_secs(30);
const MAX_ROWS: u64 = 500_000;
const MAX_COMPLAINT_BYTES: u64 = 64 << 10;
/// How the tools begin their complaint on a machine that has no HTCondor configuration.
const NO_CONFIGURATION: &str = "Neither the environment variable CONDOR_CONFIG";

/// Why one of HTCondor's tools gave no answer.
pub enum ToolError {
    Missing(&'static str),
    Failed(String),
}

/// Hands over each row of `columns`. Only the exit status tells an empty answer from none.
pub async fn query(
    tool: &'static str,
    arguments: &[&str],
    columns: &[&str],
    mut take: impl FnMut(&str),
) -> Result<(), ToolError> {
    let mut command = Command::new(tool);
    // Unlike `-json`, this format evaluates expressions, which every request of a Dask job is.
    command.args(arguments).arg("-af:tV").args(columns);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut outcome = run(&mut command, &mut take).await;
    if matches!(&outcome, Ok(Err(complaint)) if complaint.contains(NO_CONFIGURATION)) {
        outcome = run(command.env("CONDOR_CONFIG", "ONLY_ENV"), &mut take).await;
    }
    match outcome {
        Ok(result) => result.map_err(|complaint| ToolError::Failed(summary(&complaint))),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Err(ToolError::Missing(tool)),
        Err(error) => Err(ToolError::Failed(format!("{tool}: {error}"))),
    }
}

/// The inner error is what a tool that failed wrote to stderr.
async fn run(command: &mut Command, take: &mut impl FnMut(&str)) -> io::Result<Result<(), String>> {
    let mut child = command.spawn()?;
    let (rows, errors) = child.stdout.take().zip(child.stderr.take()).expect("both are piped");
    let finished = async {
        let (mut errors, mut complaint) = (errors.take(MAX_COMPLAINT_BYTES), Vec::new());
        tokio::try_join!(read_rows(rows, take), errors.read_to_end(&mut complaint))?;
        let succeeded = child.wait().await?.success();
        Ok(if succeeded { Ok(()) } else { Err(String::from_utf8_lossy(&complaint).into_owned()) })
    };
    let late = |_| io::Error::other(format!("no answer in {} s", DEADLINE.as_secs()));
    tokio::time::timeout(DEADLINE, finished).await.map_err(late)?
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

/// The lines before the tool's general advice.
fn summary(complaint: &str) -> String {
    let lines = complaint.lines().map(str::trim).take_while(|line| !line.starts_with("Extra Info"));
    let telling: Vec<_> =
        lines.filter(|line| !line.is_empty() && !line.ends_with("(null)")).take(2).collect();
    if telling.is_empty() {
        "it cannot be found or reached".to_owned()
    } else {
        excerpt(&telling.join(" ")).into_owned()
    }
}
