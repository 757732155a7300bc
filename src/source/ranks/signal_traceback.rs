//! Parses the traceback that Python's fault handler appends to a rank's file when a signal kills the rank.

use crate::model::ranks::CodeLocation;
use crate::secrets::redact;

/// The most bytes read of a traceback. The rest holds no useful frame.
pub const MAX_BYTES: usize = 16 * 1024;
const MAX_FRAMES: usize = 24;
const SIGTERM: i32 = 15;
/// The handler's words for the signals of a crash, with their numbers on Linux.
const CRASHES: [(&str, i32); 5] = [
    ("Illegal instruction", 4),
    ("Aborted", 6),
    ("Bus error", 7),
    ("Floating", 8),
    ("Segmentation fault", 11),
];

/// The signal's number and the rank's stack. The handler names every signal but SIGTERM.
pub fn parse(text: &str, standard_library: &str) -> (i32, CodeLocation) {
    let crash = text.split_once("Fatal Python error: ").map(|(_, rest)| rest);
    let signal = crash.and_then(|rest| CRASHES.iter().find(|(words, _)| rest.starts_with(words)));
    let frames = crash.unwrap_or(text).lines().filter_map(|line| {
        let (path, rest) = line.strip_prefix("  File \"")?.rsplit_once("\", line ")?;
        (!path.contains("/swarmscope_probe/")).then_some((path, rest))
    });
    let mut place = CodeLocation::default();
    // The handler writes the innermost frame first.
    for (path, rest) in frames {
        let library =
            ["/site-packages/", "/dist-packages/"].iter().find_map(|mark| path.rsplit_once(mark));
        let name = library.or(path.rsplit_once('/')).map_or(path, |(_, name)| name);
        let frame = redact(&format!("{name}:{rest}")).into_owned();
        let is_standard = !standard_library.is_empty() && path.starts_with(standard_library);
        if place.line.is_empty() && library.is_none() && !is_standard && !path.starts_with('<') {
            place.line.clone_from(&frame);
        }
        if place.stack.len() < MAX_FRAMES {
            place.stack.insert(0, frame);
        }
    }
    (signal.map_or(SIGTERM, |(_, number)| *number), place)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_line_is_the_innermost_of_the_jobs_own_code() {
        let stack = "Stack (most recent call first):
  File \"/py/lib/ctypes/__init__.py\", line 519 in string_at
  File \"/home/u/train.py\", line 60 in forward
  File \"/x/swarmscope_probe/pytorch/models.py\", line 9 in call
  File \"/py/lib/site-packages/torch/nn/module.py\", line 7 in _call_impl
  File \"/home/u/train.py\", line 90 in <module>";
        let (signal, place) =
            super::parse(&format!("Fatal Python error: Segmentation fault\n\n{stack}"), "/py/lib");
        assert_eq!((signal, &*place.line), (11, "train.py:60 in forward"));
        assert_eq!(
            place.stack[..2],
            ["train.py:90 in <module>", "torch/nn/module.py:7 in _call_impl"]
        );
        assert_eq!(super::parse(stack, "/py/lib").0, 15);
    }
}
