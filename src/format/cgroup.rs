//! The figures in a cgroup's files, in version 1 and 2.

/// The file names and keys under which one cgroup version reports memory.
pub struct MemoryNames {
    /// The file with the memory usage in bytes, including page cache.
    pub charged: &'static str,
    /// The key in `memory.stat` for the page cache that can be reclaimed first.
    pub inactive_cache: &'static str,
    /// The file with the memory limit in bytes.
    pub limit: &'static str,
}

pub const VERSION_1: MemoryNames = MemoryNames {
    charged: "memory.usage_in_bytes",
    inactive_cache: "total_inactive_file",
    limit: "memory.limit_in_bytes",
};
pub const VERSION_2: MemoryNames =
    MemoryNames { charged: "memory.current", inactive_cache: "inactive_file", limit: "memory.max" };

/// Parses a file that holds one number. `None` for "no limit", which is written as `max`, as `-1`, or in
/// version 1 as the largest multiple of the page size.
pub fn number(text: &str) -> Option<u64> {
    text.trim().parse().ok().filter(|&number| number < 1 << 62)
}

/// Counts the CPUs in a list such as `0-3,8`.
pub fn count_cpus(list: &str) -> Option<f64> {
    let length = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        Some(f64::from(last.parse::<u32>().ok()?.checked_sub(first.parse().ok()?)?) + 1.0)
    };
    list.trim().split(',').map(length).sum()
}

/// The first number on the line that begins with `key`.
pub fn keyed(text: &str, key: &str) -> Option<u64> {
    let rest = text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix([' ', '\t']))?;
    rest.split_ascii_whitespace().next()?.parse().ok()
}

pub fn cores(quota: u64, period: u64) -> Option<f64> {
    (period > 0).then(|| quota as f64 / period as f64)
}

/// `cpu.max` has the quota and the period on one line.
pub fn cores_of_cpu_max(text: &str) -> Option<f64> {
    let (quota, period) = text.trim().split_once(' ')?;
    cores(number(quota)?, number(period)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_a_whole_word() {
        let text = "oom_kill_disable 1\noom_kill 3\nUid:\t5\t6\n";
        assert_eq!(
            ["oom_kill", "Uid:", "oom"].map(|key| keyed(text, key)),
            [Some(3), Some(5), None]
        );
    }
}
