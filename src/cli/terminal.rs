//! Terminal detection and escape sequences.

use std::io::{self, IsTerminal, Write};

use terminal_size::{Height, Width, terminal_size_of};

use crate::output::Screen;

const CLEAR_TO_LINE_END: &str = "\x1b[K";

fn takes_escapes(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|kind| kind != "dumb")
}

/// The terminal's size, or `None` for a pipe or a file, which get plain and complete output.
pub fn screen() -> Option<Screen> {
    if !takes_escapes(&io::stdout()) {
        return None;
    }
    let (Width(width), Height(height)) = terminal_size_of(io::stdout())?;
    let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    // The last line is the prompt's.
    Some(Screen { width: width.into(), height: usize::from(height).saturating_sub(1), has_colour })
}

/// The escapes that replace the screen's content with `frame`, without flicker or scrolling.
pub fn in_place(frame: &str, screen: Screen) -> String {
    let lines: String = frame
        .lines()
        .take(screen.height)
        .map(|line| format!("{CLEAR_TO_LINE_END}{line}\n"))
        .collect();
    // Line wrapping is off while drawing, so that a long line cannot push the rest down.
    format!("\x1b[H\x1b[?7l{lines}\x1b[?7h\x1b[J")
}

/// Shows a progress line on stderr, replacing the previous one.
pub fn show_progress(text: &str) {
    if takes_escapes(&io::stderr()) {
        write!(io::stderr(), "\r{text}{CLEAR_TO_LINE_END}").ok();
    }
}
