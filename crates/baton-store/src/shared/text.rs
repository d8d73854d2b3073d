//! The first line of the small text files that instances share: `baton KIND VERSION`.

use crate::StoreError;

const VERSION: u32 = 1;

pub fn heading(kind: &str) -> String {
    format!("baton {kind} {VERSION}\n")
}

/// What follows the heading in `text`, which is at `path`. `None` if it has no such heading.
pub fn after_heading<'a>(
    kind: &str,
    text: &'a str,
    path: &str,
) -> Result<Option<&'a str>, StoreError> {
    // Whatever an editor has made of a newer file, it must not pass for a broken one.
    let text = text.trim_start_matches('\u{feff}');
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    match first.strip_prefix(&format!("baton {kind} ")).and_then(|it| it.trim().parse().ok()) {
        Some(found) if found > VERSION => {
            Err(StoreError::NewerFormat { path: path.to_owned(), found, supported: VERSION })
        }
        found => Ok(found.filter(|found| *found > 0).map(|_| rest)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_read_however_the_file_was_saved() {
        for (before, after, rest) in
            [("", "\nx", "x"), ("\u{feff}", "\r\nx", "x"), ("", " \nx", "x"), ("", "", "")]
        {
            let [own, newer] = [1, 2].map(|it| format!("{before}baton lease {it}{after}"));
            assert_eq!(after_heading("lease", &own, "").unwrap(), Some(rest));
            let refused = after_heading("lease", &newer, "");
            assert!(matches!(refused, Err(StoreError::NewerFormat { found: 2, .. })), "{newer:?}");
        }
        for broken in ["", "baton lea", "baton lease ", "baton lease 0\n", "baton claim 2\n"] {
            assert_eq!(after_heading("lease", broken, "").unwrap(), None);
        }
    }
}
