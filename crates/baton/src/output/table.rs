//! Aligned columns, with control characters escaped.

use std::fmt::Display;

use baton_model::refusal::Printable;
use unicode_width::UnicodeWidthStr;

pub struct Table<const COLUMNS: usize> {
    rows: Vec<[String; COLUMNS]>,
    aligns_right: [bool; COLUMNS],
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    /// A heading that starts with `>` marks a column that is aligned to the right.
    pub fn new(headings: [&str; COLUMNS]) -> Self {
        Self {
            rows: vec![headings.map(|heading| heading.trim_start_matches('>').to_owned())],
            aligns_right: headings.map(|heading| heading.starts_with('>')),
        }
    }

    pub fn row(&mut self, cells: [&dyn Display; COLUMNS]) {
        self.rows.push(cells.map(|cell| Printable(&cell.to_string()).to_string()));
    }

    pub fn render(&self) -> String {
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            self.rows.iter().map(|row| row[column].width()).max().unwrap_or(0)
        });
        let render_row = |row: &[String; COLUMNS]| {
            let cells: [String; COLUMNS] = std::array::from_fn(|column| {
                let cell = &row[column];
                let padding = " ".repeat(widths[column] - cell.width());
                if self.aligns_right[column] { padding + cell } else { format!("{cell}{padding}") }
            });
            cells.join("  ").trim_end().to_owned()
        };
        self.rows.iter().map(render_row).collect::<Vec<_>>().join("\n")
    }
}

/// A name and its value on each line.
pub fn fields(pairs: &[(&str, &dyn Display)]) -> String {
    let mut table = Table { rows: Vec::new(), aligns_right: [false; 2] };
    for (name, value) in pairs {
        table.row([name, value]);
    }
    table.render()
}
