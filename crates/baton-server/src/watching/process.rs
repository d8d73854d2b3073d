//! What Linux tells of this process. Other systems give `None`.

use std::fs;
use std::path::Path;

pub fn resident_bytes() -> Option<u64> {
    kibibytes(&fs::read_to_string("/proc/self/status").ok()?, "VmRSS:")
}

pub fn open_files() -> Option<u64> {
    const DIRECTORY: &str = "/proc/self/fd";
    // Since Linux 6.2 its size is the count, which spares listing thousands.
    match fs::metadata(DIRECTORY).ok()?.len() {
        0 => Some((fs::read_dir(DIRECTORY).ok()?.count() as u64).saturating_sub(1)),
        count => Some(count),
    }
}

/// The machine's memory, or the limit of a control group if that is lower.
pub fn memory_bytes() -> Option<u64> {
    let machine = kibibytes(&fs::read_to_string("/proc/meminfo").ok()?, "MemTotal:");
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    machine.into_iter().chain(group_limit(&groups, Path::new("/sys/fs/cgroup"))).min()
}

fn kibibytes(text: &str, label: &str) -> Option<u64> {
    let figure = text.lines().find_map(|line| line.strip_prefix(label))?;
    figure.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

/// Every group above the process's own limits it too. A container sees its own as the root.
fn group_limit(groups: &str, root: &Path) -> Option<u64> {
    let limit_of = |line: &str| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (root.to_owned(), "memory.max"),
            "memory" => (root.join(controllers), "memory.limit_in_bytes"),
            _ => return None,
        };
        let read = |group: &Path| -> Option<u64> {
            fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse().ok()
        };
        Path::new(path.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit_of).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_the_process_counts() {
        let root = tempfile::tempdir().unwrap();
        for (file, limit) in [
            ("a/memory.max", "7000\n"),
            ("a/b/memory.max", "max\n"),
            ("a/b/c/memory.max", "9000\n"),
            ("memory/memory.limit_in_bytes", "5000\n"),
        ] {
            let path = root.path().join(file);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, limit).unwrap();
        }
        let found = ["0::/a/b/c", "3:cpu:/a\n2:memory:/docker/1f", "0::/other", ""]
            .map(|groups| group_limit(groups, root.path()));
        assert_eq!(found, [Some(7000), Some(5000), None, None]);
    }
}
