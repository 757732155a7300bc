//! Strips the prefix that a logger puts before Flower's message.

const LEVELS: [&str; 4] = ["INFO", "DEBUG", "WARNING", "ERROR"];
const LOGGERS: [&str; 2] = ["flwr", "flower"];

/// One log line, split into its level and its message.
pub struct LogRecord<'a> {
    pub level: &'static str,
    /// The index of the line's format in `FORMS`, which tells one log handler from another.
    pub form: usize,
    pub message: &'a str,
}

/// One parser for each log format. It gets the text before and after the level, and returns the message.
const FORMS: [for<'a> fn(&str, &'a str) -> Option<&'a str>; 5] =
    [console, with_source_line, hydra, as_fields, separated];

/// Parses a log line. Any text may precede the level, such as a prefix from journald or Docker.
pub fn record(line: &str) -> Option<LogRecord<'_>> {
    let starts = line.bytes().enumerate().filter(|(_, byte)| b"IDWE".contains(byte));
    let levels = starts.filter_map(|(at, _)| {
        Some((at, LEVELS.into_iter().find(|level| line[at..].starts_with(level))?))
    });
    // The file logger's identifier may contain a level's name too, so the first three matches are tried.
    levels.take(3).find_map(|(at, level)| {
        let (before, after) = (&line[..at], &line[at + level.len()..]);
        let mut forms = FORMS.iter().enumerate();
        let (form, message) = forms.find_map(|(form, read)| Some((form, read(before, after)?)))?;
        let message =
            message.trim_start_matches(|c: char| c.is_whitespace() || "├└│─>".contains(c));
        Some(LogRecord { level, form, message: message.trim_end() })
    })
}

fn after_time(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_ascii_digit() || " -:,.".contains(c))
}

fn after_logger(text: &str) -> Option<&str> {
    LOGGERS.iter().find_map(|name| text.trim_start().strip_prefix(name))
}

/// `INFO :      message`, with a time before the colon at the debug level.
fn console<'a>(_: &str, after: &'a str) -> Option<&'a str> {
    let (between, message) = after.split_once(": ").or(after.strip_suffix(':').zip(Some("")))?;
    after_time(between).is_empty().then_some(message)
}

/// `INFO flwr TIME | server.py:104 | message`, up to Flower 1.7 and from its file logger.
fn with_source_line<'a>(_: &str, after: &'a str) -> Option<&'a str> {
    Some(after_time(after_logger(after)?).strip_prefix('|')?.split_once('|')?.1)
}

/// `[TIME][flwr][INFO] - message`. Another logger's message is not Flower's, whatever it says.
fn hydra<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    let logger = before.strip_suffix("][")?.rsplit('[').next()?;
    if LOGGERS.contains(&logger) { after.strip_prefix("] -") } else { None }
}

/// `{lvl='INFO', time='TIME', msg='message'}`.
fn as_fields<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    before.strip_suffix("lvl='")?;
    after.split_once("msg='")?.1.trim_end().strip_suffix("'}")
}

/// The formats that people give Python's logging: `INFO:flwr:message`, `TIME - flwr - INFO - message`,
/// `TIME | INFO | flwr | message` and `TIME [INFO] message`.
fn separated<'a>(before: &str, after: &'a str) -> Option<&'a str> {
    fn after_separator(text: &str) -> Option<&str> {
        let text = text.trim_start();
        let word =
            text.strip_prefix(['-', '|']).filter(|rest| rest.is_empty() || rest.starts_with(' '));
        word.or(text.strip_prefix(':'))
    }
    let rest = match after.trim_start().strip_prefix(']') {
        Some(_) if before.ends_with("][") => return None,
        Some(rest) => after_separator(rest).unwrap_or(rest),
        None => after_separator(after).or(after_logger(after).and(Some(after)))?,
    };
    Some(after_logger(rest).and_then(after_separator).unwrap_or(rest))
}
