//! The lines that NVIDIA's drivers write to the kernel's log.

/// The event that one line of the kernel's log reports.
#[derive(Debug, PartialEq)]
pub enum Message {
    /// `address` is the GPU's PCI address without the function number, as in `0000:3b:00`.
    Xid {
        address: String,
        code: u64,
        is_fatal: bool,
    },
    SwitchError {
        code: u64,
        is_fatal: bool,
    },
    DriverLoaded,
}

/// Parses a `/dev/kmsg` record such as `4,812,5140900,-;TEXT` into seconds since boot and the message.
pub fn parse_record(line: &str) -> Option<(f64, Message)> {
    let (head, text) = line.split_once(';')?;
    let message = parse_text(text)?;
    Some((head.split(',').nth(2)?.parse::<u64>().ok()? as f64 / 1e6, message))
}

/// Only the start of a text counts, because the rest can hold a name that a user chose.
pub fn parse_text(text: &str) -> Option<Message> {
    if text.starts_with("NVRM: loading NVIDIA UNIX") {
        return Some(Message::DriverLoaded);
    }
    if let Some(rest) = text.strip_prefix("NVRM: Xid (") {
        let (address, code, rest) = split_report(rest)?;
        // Blackwell's NVLink errors end with `UNIT Fatal XC0 i0 Link 00 (...)`, or with `Nonfatal`.
        let is_fatal = (144..=150).contains(&code)
            && rest.rsplit_once(" XC").is_some_and(|(before, _)| before.ends_with(" Fatal"));
        let address = address.split('.').next()?.to_lowercase();
        return Some(Message::Xid { address, code, is_fatal });
    }
    let (_, rest) = text.strip_prefix("nvidia-nvswitch")?.split_once(": SXid (")?;
    let (_, code, rest) = split_report(rest)?;
    // Further lines of the same error begin with `Severity` and `Data`.
    let is_fatal = rest.starts_with("Fatal");
    (is_fatal || rest.starts_with("Non-fatal")).then_some(Message::SwitchError { code, is_fatal })
}

/// Splits `PCI:ADDRESS): CODE, REST`.
fn split_report(text: &str) -> Option<(&str, u64, &str)> {
    let (address, rest) = text.trim_start_matches("PCI:").split_once("): ")?;
    let (code, rest) = rest.split_once(',')?;
    Some((address, code.parse().ok()?, rest.trim_start()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_drivers_own_words_make_an_error_fatal() {
        let xid = |rest: &str| parse_text(&format!("NVRM: Xid (PCI:0000:3B:00): {rest}"));
        let on_gpu =
            |code, is_fatal| Some(Message::Xid { address: "0000:3b:00".into(), code, is_fatal });
        assert_eq!(xid("119, pid=7, name=python, Timeout waiting for GSP"), on_gpu(119, false));
        assert_eq!(xid("149, NETIR Fatal XC0 i0 Link 02 (0x1)"), on_gpu(149, true));
        assert_eq!(
            xid("145, pid=7, name=a Fatal XC, RLW Nonfatal XC0 i0 Link 02"),
            on_gpu(145, false)
        );
        assert_eq!(xid("31, pid=7, name=a Fatal XC, MMU Fault"), on_gpu(31, false));
        assert_eq!(parse_text("Killed process 7 (NVRM: Xid (PCI:0000:3b:00): 79, )"), None);

        let switch =
            |rest| parse_text(&format!("nvidia-nvswitch2: SXid (PCI:0000:07:00.0): {rest}"));
        assert_eq!(
            switch("20034, Fatal, Link 3"),
            Some(Message::SwitchError { code: 20034, is_fatal: true })
        );
        assert_eq!(switch("20034, Data {0x1}"), None);
    }
}
