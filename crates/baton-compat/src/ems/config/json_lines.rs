//! Where things are in a JSON file, which its parser does not tell.

use std::collections::{BTreeMap, BTreeSet};

/// The lines of what is directly inside each of the top level's objects and arrays.
#[derive(Default)]
pub struct Lines<'a> {
    objects: BTreeMap<&'a str, Vec<usize>>,
    keys: BTreeMap<(&'a str, &'a str), usize>,
    /// The first key that an object has twice, of which the parser keeps only the last.
    pub repeated: Option<(usize, &'a str)>,
}

impl<'a> Lines<'a> {
    /// `text` must be valid JSON.
    pub fn of(text: &'a str) -> Self {
        let (mut lines, mut bytes) = (Self::default(), text.bytes().enumerate());
        let (mut line, mut section, mut last) = (1, "", "");
        let mut open: Vec<BTreeSet<&str>> = Vec::new();
        while let Some((at, byte)) = bytes.next() {
            if byte == b':' && open.last_mut().is_some_and(|keys| !keys.insert(last)) {
                lines.repeated.get_or_insert((line, last));
            }
            match (byte, open.len()) {
                (b'\n', _) => line += 1,
                (b'"', _) => {
                    let mut is_escaped = false;
                    let end = bytes.find(|(_, byte)| {
                        let is_end = *byte == b'"' && !is_escaped;
                        is_escaped = *byte == b'\\' && !is_escaped;
                        is_end
                    });
                    last = end.map_or("", |(end, _)| &text[at + 1..end]);
                }
                (b':', 1) => {
                    section = last;
                    lines.keys.insert((section, ""), line);
                }
                (b':', 2) => drop(lines.keys.insert((section, last), line)),
                (b'{' | b'[', depth) => {
                    if (byte, depth) == (b'{', 2) {
                        lines.objects.entry(section).or_default().push(line);
                    }
                    open.push(BTreeSet::new());
                }
                (b'}' | b']', _) => drop(open.pop()),
                _ => {}
            }
        }
        lines
    }

    /// With an empty `key`, that of the section itself. It is 0 if there is none.
    pub fn of_key(&self, section: &str, key: &str) -> usize {
        self.keys.get(&(section, key)).copied().unwrap_or(0)
    }

    pub fn of_object(&self, section: &str, index: usize) -> usize {
        let line = self.objects.get(section).and_then(|lines| lines.get(index));
        line.copied().unwrap_or_else(|| self.of_key(section, ""))
    }
}
