//! The one place that decides, by its content, whether a file is a log and in which format.

use std::io::{self, Read};

use super::names;
use crate::format::FORMATS;
use crate::format::reader::{FileSample, Fit, Input, LogFormat};
use crate::io::rotated::skip_hole;
use crate::text::decode;

const SAMPLE_BYTES: u64 = 64 << 10;
/// A file of up to this many lines may have no row yet: only a header, a comment and a half-written line.
const SPARE_LINES: usize = 3;
/// The magic bytes of unsupported formats, each with a message that names the format and the remedy.
const FOREIGN_KINDS: [(&[u8], &str); 9] = [
    (b"PK\x03\x04", "is a workbook or another ZIP archive; save the sheet as CSV, or unpack it"),
    (b"\xd0\xcf\x11\xe0", "is a workbook; save the sheet as CSV"),
    (b"\x1f\x8b", "is compressed; unpack it with gunzip"),
    (
        b"\x80",
        "is a pickle, which is never opened since that could run code; save the values as JSON or CSV",
    ),
    (b"\x93NUMPY", "is a NumPy array; save the values as JSON or CSV"),
    (b"PAR1", "is a Parquet file; save it as CSV"),
    (b"\x89HDF", "is an HDF5 file; save the values as JSON or CSV"),
    (b"SQLite format 3", "is a database; if it is MLflow's, give its folder to --runs.dir"),
    (b"version https://git-lfs", "is a Git LFS pointer; run `git lfs pull`"),
];

/// The result of classifying a file. Each message begins with the file's path.
pub enum Classification {
    /// A log. Unless `is_sure`, `doubt` may hold the reason why another format refused the file.
    Log {
        format: &'static LogFormat,
        is_sure: bool,
        doubt: Option<String>,
    },
    /// Not a log. `why` is set if the file looked like one. A file that is still short may become one soon.
    NoLog {
        why: Option<String>,
        is_short: bool,
    },
    Damaged(String),
}

/// `folder` is the path of the file's folder below the root.
pub fn classify(input: &Input, folder: &str) -> io::Result<Classification> {
    let (path, name) = (&input.path, input.path.name());
    // A pipe with a log's name holds nothing that could be lost, so it is not reported.
    if !input.is_named && path.as_path().metadata().is_ok_and(|metadata| !metadata.is_file()) {
        return Ok(Classification::NoLog { why: None, is_short: false });
    }
    let ((file, has_hole), mut bytes) = (skip_hole(path.open()?, &input.heartbeat)?, Vec::new());
    let is_whole = file.take(SAMPLE_BYTES).read_to_end(&mut bytes)? < SAMPLE_BYTES as usize;
    let text = decode(&bytes);
    let (is_among_data, is_named_like_log) =
        (names::is_among_data(folder), names::may_be_log(&name));
    let sample = FileSample {
        input,
        bytes: &bytes,
        text: &text,
        is_whole,
        has_hole,
        is_among_data,
        is_named_like_log,
    };
    let is_short = is_whole && text.lines().count() <= SPARE_LINES;
    let message = |why: &str| {
        format!("{}{} {why}", path.display(), if why.starts_with("line ") { "," } else { "" })
    };
    if let Some((_, what)) = FOREIGN_KINDS.iter().find(|(start, _)| bytes.starts_with(start)) {
        return Ok(Classification::NoLog {
            why: (input.is_named || !is_among_data).then(|| message(what)),
            is_short: false,
        });
    }
    let (mut refusal, mut fallback) = (None, None);
    for &format in &FORMATS {
        match (format.recognise)(&sample) {
            Fit::Yes => return Ok(Classification::Log { format, is_sure: true, doubt: None }),
            // An earlier format has seen its own form in the file, and knows better what is wrong.
            Fit::Perhaps if refusal.is_none() => fallback = Some(format),
            Fit::Damaged(why) => refusal = Some(Classification::Damaged(message(&why))),
            Fit::Refused(why) if refusal.is_none() => {
                refusal = Some(Classification::NoLog { why: Some(message(&why)), is_short })
            }
            Fit::Perhaps | Fit::Refused(_) | Fit::No => {}
        }
    }
    Ok(match (fallback, refusal) {
        (Some(format), Some(Classification::NoLog { why: doubt, .. })) => {
            Classification::Log { format, is_sure: false, doubt }
        }
        (Some(format), _) => Classification::Log { format, is_sure: false, doubt: None },
        (None, refusal) => refusal.unwrap_or(Classification::NoLog { why: None, is_short }),
    })
}
